"""Asking a language model, on the hub or behind a server."""

"""Stored feature values: their variants, computing and importing them, and pinning what they rest on."""

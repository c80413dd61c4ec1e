"""Renaming and deleting datasets and experiments."""

"""Datasets as files: reading, pairing and writing them."""

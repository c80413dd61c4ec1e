"""The preview of an import, with a proposal of how to read the file."""

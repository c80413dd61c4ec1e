"""File formats: from bytes to a table of cells, and from rows to bytes."""

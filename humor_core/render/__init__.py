"""Results and reports as sentences and tables."""

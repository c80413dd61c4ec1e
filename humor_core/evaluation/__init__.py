"""Folds, metrics, and what a result does and does not show."""

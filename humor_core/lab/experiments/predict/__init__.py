"""Predicting new texts with a finished system."""

"""Methods: ways to learn a target from examples."""

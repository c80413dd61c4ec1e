"""Features: values computed from a set-up and a punchline."""

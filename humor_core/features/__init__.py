"""Features: values computed from an example's words."""

"""From a spec to a queued experiment: validating, planning, and the graph of its jobs."""

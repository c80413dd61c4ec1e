"""The Python client, which drives a lab over HTTP."""

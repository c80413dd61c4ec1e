"""The pages. A view reads a request, calls the lab, and renders."""

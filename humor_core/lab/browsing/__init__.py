"""Listing examples, jobs and the rows of the views, page by page."""

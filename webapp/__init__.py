"""The Flask app: pages and the JSON API."""

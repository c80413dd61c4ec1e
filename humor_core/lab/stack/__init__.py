"""The embedded servers, and the launcher that runs them with the workers and the web app."""

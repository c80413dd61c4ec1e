"""The Celery workers and the scheduler."""

"""The queue. Postgres holds the truth about jobs, and Celery only tells workers to look."""

"""The jobs that prepare, fit and report an experiment."""

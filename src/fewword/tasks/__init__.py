"""Prefect tasks: library calls with retries and MLflow tracking."""

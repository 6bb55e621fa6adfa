"""MLflow: tracked runs, registered models and their loader."""

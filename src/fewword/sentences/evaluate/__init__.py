"""The encoder's scores, beside its baselines."""

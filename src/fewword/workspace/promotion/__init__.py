"""The gate and its trials, registering, and the registry by hand."""

"""`fewword serve`: a model behind MLflow's HTTP protocol."""

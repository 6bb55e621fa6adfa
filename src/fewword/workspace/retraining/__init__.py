"""New data, stable vector spaces, and publishing."""

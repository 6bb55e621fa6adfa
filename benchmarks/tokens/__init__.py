"""New tokens for all-MiniLM-L6-v2, beside the original and simpler rows."""

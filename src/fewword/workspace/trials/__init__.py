"""Each model's gate items, and its scores on them."""

"""A model folder on disk: what all three kinds share, and the checks that find damage."""

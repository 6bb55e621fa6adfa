"""`words compare`: what a word means to each group of a table."""

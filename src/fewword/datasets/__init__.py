"""Public data sets: the catalogue, fetching and their readers."""

"""A workspace: its template, its parameters and its stages."""

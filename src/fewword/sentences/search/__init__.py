"""Encoding a file of texts, and searching it."""

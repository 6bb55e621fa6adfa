"""Scores on held-out words and on public sets."""

"""Pairs of neighbouring sentences."""

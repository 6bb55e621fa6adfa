"""Matching images with their captions."""

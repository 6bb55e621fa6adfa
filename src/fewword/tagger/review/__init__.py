"""Reviewing a tagger's highlights: which rows to show, the file of corrections, and retraining."""

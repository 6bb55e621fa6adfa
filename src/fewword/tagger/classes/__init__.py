"""A tagger with one class to a row: kernel ridge regression on sentence vectors. `training.py` is the way in."""

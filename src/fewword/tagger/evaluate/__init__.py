"""The tagger's metrics and baselines."""

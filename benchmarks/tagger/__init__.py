"""The tagger against its baselines on four public sets."""

"""From a corpus, or from a user's sentences, to the episodes that the model reads."""

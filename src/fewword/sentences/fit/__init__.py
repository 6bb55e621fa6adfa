"""Training the sentence encoder."""

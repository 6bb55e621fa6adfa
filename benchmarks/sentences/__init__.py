"""The sentence encoder against its baselines and a pretrained encoder."""

"""A sentence encoder that starts from a pretrained one: in memory, on disk, and being adapted."""

"""Training and adapting the words model."""

"""The encoder's network, and the inputs that it reads."""

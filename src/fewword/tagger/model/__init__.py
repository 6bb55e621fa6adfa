"""The tagger's network, and the inputs that it reads."""

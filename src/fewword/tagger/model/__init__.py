"""The tagger's networks, their inputs, and the corrections that are added to their scores."""

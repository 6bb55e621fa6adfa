"""The one training loop, and the statistics that compare its results."""

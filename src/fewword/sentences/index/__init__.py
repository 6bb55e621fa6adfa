"""A stored collection: building it, searching it, and judging its searches."""

"""Search on SciFact and Cranfield, its speed, and its scale."""

"""From documents to a memory-mapped array of tokens."""

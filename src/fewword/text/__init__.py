"""From documents to sentences, tokens and a memory-mapped token store."""

"""Word vectors: their files, skip-gram, the lexicon, phrases, neighbours and drift."""

"""Users' files in and out: text, tables, CoNLL and vector files."""

"""The glossary: the terms, names, abbreviations and variants of a text, and what they mean."""

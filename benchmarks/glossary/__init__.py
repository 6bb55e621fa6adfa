"""The glossary's terms, abbreviations, slang, synonym rules, calibration and speed."""

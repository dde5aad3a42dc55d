"""FAQ entries and the lexicon: their values, files and storage."""

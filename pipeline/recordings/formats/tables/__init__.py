"""The reader of any tracker's tables: `reader` is its entry, and `proposal` guesses settings."""

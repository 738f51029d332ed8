"""From the caller's arrays to codes, slots and tiles, which counting and scoring both read."""

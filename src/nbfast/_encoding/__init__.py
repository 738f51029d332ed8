"""Values to codes, for training and for scoring alike: gaps, levels, bins and tokens."""

"""Values to codes, for training and for scoring alike: missing values, levels, bins and tokens."""

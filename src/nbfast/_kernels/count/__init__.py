"""From codes to counts and moments: of a batch, or as an update to a model's own."""

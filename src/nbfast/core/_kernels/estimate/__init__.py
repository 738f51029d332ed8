"""From counts and moments to log-probabilities and normal densities."""

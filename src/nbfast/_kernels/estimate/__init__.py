"""From counts and moments to log-probabilities, normal densities and bins."""

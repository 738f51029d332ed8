"""From a compiled model and one raw row to a label or probabilities."""

"""From a compiled model and rows to labels and probabilities: for a batch, or for one row."""

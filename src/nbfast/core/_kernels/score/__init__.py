"""From a compiled model and a batch to classes and probabilities."""

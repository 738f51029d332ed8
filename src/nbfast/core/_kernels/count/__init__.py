"""From a batch to counts, sums and moments by class."""

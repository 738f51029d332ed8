"""From rows to a state: fit, partial_fit, learn_one, forget, merge and Dask."""

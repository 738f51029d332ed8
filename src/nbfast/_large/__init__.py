"""Fits on batches and on Dask's partitions, which are imported on first use."""

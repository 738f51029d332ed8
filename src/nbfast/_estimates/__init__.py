"""Statistics in, tables out: smoothing, binning, Gaussians and feature weights."""

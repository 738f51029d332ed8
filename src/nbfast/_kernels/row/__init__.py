"""Reads, scores and learns one raw row. These files are parts of `../model.pyx`."""

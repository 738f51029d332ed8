"""Reads and checks what users pass as X, y and weights."""

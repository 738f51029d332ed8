"""From Python's objects and Arrow's columns to codes."""

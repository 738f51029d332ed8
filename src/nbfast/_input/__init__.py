"""Reads what users pass: every check, and the wording of every error about data."""

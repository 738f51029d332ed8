"""Counts and moments."""

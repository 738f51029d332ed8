"""Explanations and scorecards, which are imported on first use."""

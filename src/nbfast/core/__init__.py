"""Naive Bayes on numeric arrays: count, estimate and score."""

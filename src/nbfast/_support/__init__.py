"""Helpers that know nothing of naive Bayes: type names, lazy attributes and printing."""

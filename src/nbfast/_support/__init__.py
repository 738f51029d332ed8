"""Helpers that know nothing of naive Bayes: type names, the size limit, threads and printing."""

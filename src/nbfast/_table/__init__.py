"""NaiveBayes, and its kinds of column."""

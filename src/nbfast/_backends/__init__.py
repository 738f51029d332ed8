"""The two families of models. base.py has the methods in which they differ.

table.py is `NaiveBayes`, with a term for each column. matrix.py is scikit-learn's five classes,
with one term for all their columns. No code outside this folder asks which of the two it has.
"""

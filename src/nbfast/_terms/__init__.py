"""Terms: the summands of the log-posterior. base.py has the interface that they all share.

NaiveBayes has a `ColumnTerm` for each column, of the kinds that kinds.py lists, and perhaps some
`JointTerm`s of several columns. A scikit-learn class has one `MatrixTerm` for all its columns.
"""

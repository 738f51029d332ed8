"""A term is one summand of the log-posterior. Each kind of term has one file, which says how it
counts, adds and subtracts, estimates, shows itself and is saved.

NaiveBayes has a `ColumnTerm` for each column, of the kinds that `kinds.py` lists, and perhaps
some of `pair.py`. A stand-in has one `RowTerm` for all its columns: `codes.py`, `linear.py` or
`normals.py`.
"""

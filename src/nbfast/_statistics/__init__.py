"""What a model remembers: counts and moments, which add and subtract.

fit, partial_fit, learn_one, forget, merge and Dask are all `Statistic.plus`.
"""

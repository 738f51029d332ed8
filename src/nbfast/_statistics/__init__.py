"""Counts and moments: what a model remembers. They add and subtract.

Each statistic has `size` lines, of which `live` are not empty, and these methods:

- `plus(other, sign, journal)` stages the change in place and returns the statistic itself, or
  returns a new one. Either way the old one is unchanged until the journal is committed.
- `copy(lanes)` shares nothing, and has the classes in the order that `lanes` gives.
- `gather_totals(lanes)` is the total weight of each class.
- `emptied()` has the same shape and no counts.
- `scaled(factor)` is a copy with every count multiplied. One that would underflow becomes 0.
- `dump()` is what the model file holds, and `restore` reads it.
"""

"""Codes for the forms of a column of numbers, so that the kernels look them up as they do bins.

A code is a double from just below the largest, and has an interval of its own between two cuts.
So a column with forms is still one column of doubles, for batches, single rows, pairs and ferns.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from .._input.columns import Numbers
from .._input.notation import Parsed
from .._kernels.score.row import Lookup
from ..core._limits import MAX_ENTRIES
from ..core._types import Floats
from .coders import Coder, by_cut

FormCodes: TypeAlias = Mapping[str | None, float]
"""The code of each form that training saw, and under None that of any other."""

_STEP = math.ulp(sys.float_info.max)
LAST_NUMBER = sys.float_info.max - 2 * MAX_ENTRIES * _STEP
"""The codes follow this number."""
UNSEEN_FORM = LAST_NUMBER + _STEP


def codes_of(forms: Sequence[str]) -> FormCodes:
    return {None: UNSEEN_FORM} | {x: UNSEEN_FORM + i * _STEP for i, x in enumerate(forms, 1)}


def by_cut_and_form(cuts: Floats, forms: Sequence[str]) -> Coder:
    """Return a coder whose levels are the intervals between some cuts, and then some forms."""
    if not forms:
        return by_cut(cuts)
    ends = [LAST_NUMBER, *list(codes_of(forms).values())[1:-1]]
    return by_cut(np.append(np.minimum(cuts, LAST_NUMBER - _STEP), ends))


def for_requests(lookup: Lookup, forms: Sequence[str]) -> Lookup:
    """Return a look-up by `by_cut_and_form` with two more levels, which training does not need.

    One is for a form that is unseen. The other repeats the last bin, for numbers beyond the codes.
    """
    codes, n_bins = codes_of(forms), lookup.coder.size - len(forms)
    cuts = np.minimum(lookup.coder.keys[: n_bins - 1], LAST_NUMBER - _STEP)
    coder = by_cut(np.append(cuts, [LAST_NUMBER, *codes.values()]))
    coder.forms = codes
    bins, of_forms = lookup.table[:n_bins], lookup.table[n_bins:]
    unseen = np.zeros(bins.shape[1]) if lookup.unseen is None else lookup.unseen
    table = np.ascontiguousarray(np.vstack([bins, unseen, of_forms, bins[-1]]))
    return Lookup(coder, table, None, True, lookup.missing, lookup.unseen)


def coded_numbers(parsed: Parsed, forms: Sequence[str]) -> Numbers:
    """Return a column as `by_cut_and_form` takes it. A value of any other form is missing."""
    codes = codes_of(forms)
    if forms and parsed.numbers.values.dtype == np.float64:
        values = np.minimum(parsed.numbers.values, LAST_NUMBER)
        parsed = parsed._replace(numbers=parsed.numbers._replace(values=values))
    return parsed.coded(lambda form: codes.get(form, math.nan))

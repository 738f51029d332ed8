"""Coders, which map a column's numbers, and the codes of its forms, to its levels.

An `Encoder` joins several columns' coders, and gives each level a slot: a row of one table. Only it
and the kernels know how slots are numbered.

A column of numbers may hold strings that are no numbers, and counts those by their forms. Each form
has a code, so that the kernels look it up as they do a bin. A code is a double from just below the
largest, and has an interval of its own between two cuts. So a column with forms is still one column
of doubles, for batches, single rows, pairs and ferns.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from .._kernels.model import Lookup
from ..core._kernels.common import BY_CODE, BY_CUT, BY_VALUE
from ..core._kernels.encode.encoder import Encoder
from ..core._limits import MAX_ENTRIES
from ..core._types import Floats
from .columns import Numbers
from .notation import Parsed

FormCodes: TypeAlias = Mapping[str | None, float]
"""The code of each form that training saw, and under None that of any other."""

_STEP = math.ulp(sys.float_info.max)  # from one code to the next double
LAST_NUMBER = sys.float_info.max - 2 * MAX_ENTRIES * _STEP
"""The codes follow this number."""
UNSEEN_FORM = LAST_NUMBER + _STEP

EXACT_INTEGERS = 2**53
"""From here on, a double cannot tell integers apart."""
_ZERO = np.zeros(1)
_NO_FORMS: FormCodes = MappingProxyType({})


class Coder:
    """A map from one column's numbers to its `size` levels.

    Make one with `by_code`, `by_value` or `by_cut`, which say what the `keys` are.
    """

    __slots__ = ("forms", "keys", "mode", "size")

    def __init__(self, mode: int, size: int, keys: Floats) -> None:
        self.mode = mode
        self.size = size
        self.keys = keys
        self.forms: FormCodes = _NO_FORMS  # the codes that have levels


def by_code(size: int, origin: float = 0) -> Coder:
    """Return a coder whose levels are `size` whole numbers, from `origin` on."""
    return Coder(BY_CODE, size, np.array([origin], np.float64) if origin else _ZERO)


def by_value(values: Floats) -> Coder:
    """Return a coder whose levels are these sorted values."""
    return Coder(BY_VALUE, len(values), values)


def by_cut(cuts: Floats) -> Coder:
    """Return a coder whose levels are the intervals between cuts. A value on a cut goes left."""
    return Coder(BY_CUT, len(cuts) + 1, cuts)


def encoder_of(
    sources: Sequence[int], coders: Sequence[Coder], step: int, pairs: Any = (), bins: Any = None
) -> Encoder:
    """Return the encoder that joins the coders of the columns `sources` of X, which ascend.

    `step` is the number of doubles in a row of the table. `Encoder` describes `pairs` and `bins`.
    """
    modes = [coder.mode for coder in coders]
    sizes = [coder.size for coder in coders]
    keys = np.concatenate([coder.keys for coder in coders])
    return Encoder(sources, modes, sizes, keys, step, pairs, bins)


def codes_of(forms: Sequence[str]) -> FormCodes:
    """Return a code for each form, in ascending order after the code of an unseen form."""
    return {form: UNSEEN_FORM + i * _STEP for i, form in enumerate([None, *forms])}


def by_cut_and_form(cuts: Floats, forms: Sequence[str]) -> Coder:
    """Return a coder whose levels are the intervals between some cuts, and then some forms."""
    if not forms:
        return by_cut(cuts)
    # The last bin ends at LAST_NUMBER, and each form but the last ends at its code.
    ends = [LAST_NUMBER, *list(codes_of(forms).values())[1:-1]]
    return by_cut(np.append(np.minimum(cuts, LAST_NUMBER - _STEP), ends))


def for_requests(lookup: Lookup, forms: Sequence[str]) -> Lookup:
    """Return a look-up by `by_cut_and_form` with two more levels, which training does not need.

    One is for a form that is unseen. The other repeats the last bin, for numbers beyond the codes.
    """
    codes = codes_of(forms)
    n_bins = lookup.coder.size - len(forms)
    cuts = np.minimum(lookup.coder.keys[: n_bins - 1], LAST_NUMBER - _STEP)
    coder = by_cut(np.append(cuts, [LAST_NUMBER, *codes.values()]))
    coder.forms = codes
    bin_rows, form_rows = lookup.table[:n_bins], lookup.table[n_bins:]
    unseen = np.zeros(bin_rows.shape[1]) if lookup.unseen is None else lookup.unseen
    table = np.ascontiguousarray(np.vstack([bin_rows, unseen, form_rows, bin_rows[-1]]))
    return Lookup(coder, table, None, True, lookup.missing, lookup.unseen)


def coded_numbers(parsed: Parsed, forms: Sequence[str]) -> Numbers:
    """Return a column as `by_cut_and_form` takes it. A value of any other form is missing."""
    codes = codes_of(forms)
    if forms and parsed.numbers.values.dtype == np.float64:
        values = np.minimum(parsed.numbers.values, LAST_NUMBER)
        parsed = parsed._replace(numbers=parsed.numbers._replace(values=values))
    return parsed.coded(lambda form: codes.get(form, math.nan))

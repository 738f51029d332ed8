"""Writes a recipe as one C file: its numbers, and the code of template.c that reads them."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from .._model.multinomial import Entries
from .._support.typing import Scalar
from ..core._kernels.common import STAND_INS
from ..core._types import Floats
from .recipe import Ferns, Recipe, lines_of, utf8

_BY_LEVEL, _BY_CUT, _BY_CODE = range(3)  # as in the enum of template.c


def _number(x: float) -> str:
    """Return a C literal for exactly this double."""
    return float(x).hex() if math.isfinite(x) else repr(float(x)).replace("inf", "INFINITY").upper()


def _string(text: str) -> str:
    """Return a C literal for a string in UTF-8.

    All but letters, digits and a few signs are escaped, so nothing ends it or is a trigraph.
    """
    escaped = re.sub(rb"[^\w .,:+=<>-]", lambda match: b"\\%03o" % match[0][0], utf8(text))
    return f'"{escaped.decode()}"'


def _cell(value: Scalar) -> str:
    """Return an initialiser of the template's `cell` struct."""
    if isinstance(value, str):
        return f"{{0, {_string(value)}, {len(utf8(value))}}}"
    return f"{{{_number(value)}, NULL, 0}}"


def _braced(items: Iterable[object]) -> str:
    """Return a C initialiser of these items."""
    return "{" + ", ".join(map(str, items)) + "}"


class _Data:
    """The C declarations that take the place of DATA in the template. `name` is their prefix."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.parts: list[str] = []

    def constants(self, **values: int) -> None:
        """Declare some integers, as an enum."""
        listed = ",\n".join(f"    {self._name}_{key} = {value:d}" for key, value in values.items())
        self.parts.append(f"enum {{\n{listed}\n}};")

    def array(self, declaration: str, items: Iterable[object], *, spare: str = "0") -> None:
        """Declare an array. In `declaration`, @ stands for the prefix.

        The array ends with the `spare` item, since C has no empty arrays.
        """
        lines = "".join(f"    {item},\n" for item in items)
        self.parts.append(f"{declaration.replace('@', self._name)} = {{\n{lines}    {spare}\n}};")

    def table(self, name: str, lines: Iterable[Floats], *, width: str = "@_n_scores") -> None:
        """Declare a matrix of doubles."""
        items = (_braced(map(_number, line)) for line in lines)
        self.array(f"static const double @_{name}[][{width}]", items, spare="{0}")

    def cells(self, name: str, values: Iterable[Scalar]) -> None:
        """Declare an array of numbers and strings."""
        self.array(f"static const @_cell @_{name}[]", map(_cell, values), spare="{0, NULL, 0}")


def _add_lookups(data: _Data, recipe: Recipe) -> None:
    """Declare the look-ups, the pairs, and the table of scores that they share."""
    keys: list[Scalar] = []
    lookups = []
    lines = lines_of(recipe)
    for lookup, line in zip(lines.lookups, lines.starts, strict=True):
        if lookup.cuts is not None:
            way = _BY_CUT
        else:
            way = _BY_CODE if lookup.levels is None else _BY_LEVEL
        column_keys: Sequence[Scalar] = lookup.cuts or lookup.levels or ()
        takes_numbers = not column_keys or any(not isinstance(key, str) for key in column_keys)
        fields = lookup.column, way, len(lookup.table_rows), len(keys), line
        lookups.append(_braced([*fields, int(lookup.takes_strings), int(takes_numbers)]))
        keys += column_keys
    data.array("static const @_lookup @_lookups[]", lookups, spare=_braced([0] * 7))
    data.array("static const @_pair @_pairs[]", map(_braced, lines.pairs), spare=_braced([0] * 4))
    data.array("static const short @_bins[]", lines.bins.tolist())
    data.cells("keys", keys)
    data.table("lines", lines.table)


def _add_ferns(data: _Data, recipe: Recipe) -> None:
    """Declare the ferns. The template needs their arrays even if there are none."""
    ferns = recipe.ferns or Ferns(
        offsets=np.empty(0),
        tests=np.empty((0, 0, 3), np.intp),
        cells=np.empty(0),
        entries=Entries.zeros(0),
        stand_ins=np.full((len(recipe.lookups), STAND_INS), -1),
    )
    tests = ferns.tests.reshape(-1, 3).tolist()
    data.constants(
        n_offsets=len(ferns.offsets),
        n_ferns=ferns.tests.shape[0],
        depth=ferns.tests.shape[1],
        n_cells=len(ferns.cells),
        n_stand_ins=STAND_INS,
    )
    stand_ins = map(_braced, ferns.stand_ins.tolist())
    data.array("static const short @_stand_ins[][@_n_stand_ins]", stand_ins, spare="{0}")
    data.array("static const double @_offsets[]", map(_number, ferns.offsets))
    data.array("static const @_test @_tests[]", map(_braced, tests), spare=_braced([0] * 3))
    data.array("static const long @_cells[]", ferns.cells.tolist())
    data.array("static const long @_starts[]", ferns.entries.starts.tolist())
    data.array("static const long @_classes[]", ferns.entries.classes.tolist())
    data.array("static const double @_evidence[]", map(_number, ferns.entries.values.tolist()))


def write_c(recipe: Recipe, name: str) -> str:
    """Return the C file of a recipe, in which every name begins with `name`."""
    data = _Data(name)
    data.constants(
        n_columns=len(recipe.columns),
        n_classes=len(recipe.labels),
        n_scores=len(recipe.start),
        n_markers=len(recipe.markers),
        n_markers_among_numbers=len(recipe.markers_among_numbers),
        n_gaussians=len(recipe.gaussians),
        n_shared=len(recipe.shared),
        n_lookups=len(recipe.lookups),
        n_pairs=len(recipe.pairs),
        n_linear=len(recipe.linear),
        fallback=recipe.fallback,
        takes_missing=recipe.takes_missing,
        takes_negatives=recipe.takes_negatives,
        only_binary=recipe.only_binary,
        is_bounded=recipe.bounded,
        has_threshold=recipe.threshold is not None,
    )
    threshold = _number(recipe.threshold or 0)  # MSVC takes no NAN in a static initialiser
    data.parts.append(f"static const double {name}_threshold = {threshold};")
    data.array(
        "const char *const @_columns[]", map(_string, map(str, recipe.columns)), spare="NULL"
    )
    data.array("const char *const @_labels[]", map(_string, map(str, recipe.labels)), spare="NULL")
    data.array("static const double @_start[]", map(_number, recipe.start))
    data.cells("markers", recipe.markers)
    as_strings = (int(j in recipe.numbers_as_strings) for j in range(len(recipe.columns)))
    data.array("static const char @_numbers_as_strings[]", as_strings)
    spellings = [
        _braced(
            [j, _cell(text), 0 if math.isnan(number) else _number(number), int(math.isnan(number))]
        )
        for j, numbers in recipe.numbers_as_strings.items()
        for text, number in numbers.items()
    ]
    data.constants(n_spellings=len(spellings))
    data.array("static const @_spelling @_spellings[]", spellings, spare="{0, {0, NULL, 0}, 0, 0}")
    data.cells("markers_among_numbers", recipe.markers_among_numbers)
    data.array("static const long @_gaussian_columns[]", (term.column for term in recipe.gaussians))
    # A Gaussian's fields after its column are its mean, its scale and its log_norm.
    data.table("gaussians", (line for term in recipe.gaussians for line in term[1:]))
    data.array("static const long @_shared_columns[]", (term.column for term in recipe.shared))
    data.table("shared", (np.concatenate(term[1:]) for term in recipe.shared), width="3")
    _add_lookups(data, recipe)
    _add_ferns(data, recipe)
    data.table("linear", recipe.linear)
    head, code = Path(__file__).with_name("template.c").read_text(encoding="ascii").split("DATA")
    return head.replace("NAME", name) + "\n".join(data.parts) + code.replace("NAME", name)

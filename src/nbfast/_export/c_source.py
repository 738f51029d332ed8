"""Writes a recipe as one C file: its numbers, and the code of template.c that reads them."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._input.cells import STRINGS, value_types_of
from .._model.multinomial import Entries
from .._support.typing import Scalar
from ..core._kernels.common import STAND_INS
from ..core._types import Floats
from .recipe import Ferns, Recipe, lines_of, utf8

_BY_LEVEL, _BY_CUT, _BY_CODE = range(3)


def _number(x: float) -> str:
    return float(x).hex() if math.isfinite(x) else repr(float(x)).replace("inf", "INFINITY").upper()


def _string(text: str) -> str:
    """Only letters, digits and a few signs stay, so nothing ends the string or is a trigraph."""
    return (
        '"' + re.sub(rb"[^\w .,:+=<>-]", lambda x: b"\\%03o" % x[0][0], utf8(text)).decode() + '"'
    )


def _cell(value: Scalar) -> str:
    if isinstance(value, str):
        return f"{{0, {_string(value)}, {len(utf8(value))}}}"
    return f"{{{_number(value)}, NULL, 0}}"


def _braced(items: Iterable[Any]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


class _Data:
    """The declarations, in which the prefix of the names is `name`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.parts: list[str] = []

    def constants(self, **values: int) -> None:
        listed = ",\n".join(f"    {self._name}_{key} = {value:d}" for key, value in values.items())
        self.parts.append(f"enum {{\n{listed}\n}};")

    def array(self, declaration: str, items: Iterable[Any], spare: str = "0") -> None:
        """`declaration` has @ for the prefix."""
        lines = "".join(f"    {item},\n" for item in items)
        self.parts.append(f"{declaration.replace('@', self._name)} = {{\n{lines}    {spare}\n}};")

    def table(self, name: str, lines: Iterable[Floats], width: str = "@_n_scores") -> None:
        items = (_braced(map(_number, line)) for line in lines)
        self.array(f"static const double @_{name}[][{width}]", items, "{0}")

    def cells(self, name: str, values: Iterable[Scalar]) -> None:
        self.array(f"static const @_cell @_{name}[]", map(_cell, values), "{0, NULL, 0}")


def _add_lookups(data: _Data, recipe: Recipe) -> None:
    keys: list[Scalar] = []
    lines, lookups = lines_of(recipe), []
    for lookup, line in zip(lines.lookups, lines.starts, strict=True):
        own: Sequence[Scalar] = lookup.cuts or lookup.levels or ()
        way = (
            _BY_CUT if lookup.cuts is not None else _BY_CODE if lookup.levels is None else _BY_LEVEL
        )
        size, value_types = len(lookup.table_rows), value_types_of(own)
        takes_strings = way == _BY_LEVEL and (not value_types or value_types & STRINGS)
        place = lookup.column, way, size, len(keys), line
        lookups.append(_braced([*place, int(takes_strings), int(value_types != STRINGS)]))
        keys += own
    data.array("static const @_lookup @_lookups[]", lookups, _braced([0] * 7))
    data.array("static const @_pair @_pairs[]", map(_braced, lines.pairs), _braced([0] * 4))
    data.array("static const short @_bins[]", lines.bins.tolist())
    data.cells("keys", keys)
    data.table("lines", lines.table)


def _add_ferns(data: _Data, recipe: Recipe) -> None:
    no_tests = np.empty((0, 0, 3), np.intp)
    no_stand_ins = np.full((len(recipe.lookups), STAND_INS), -1)
    ferns = recipe.ferns or Ferns(
        np.empty(0), no_tests, np.empty(0), Entries.zeros(0), no_stand_ins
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
    data.array("static const short @_stand_ins[][@_n_stand_ins]", stand_ins, "{0}")
    data.array("static const double @_offsets[]", map(_number, ferns.offsets))
    data.array("static const @_test @_tests[]", map(_braced, tests), _braced([0] * 3))
    data.array("static const long @_cells[]", ferns.cells.tolist())
    data.array("static const long @_starts[]", ferns.entries.starts.tolist())
    data.array("static const long @_classes[]", ferns.entries.classes.tolist())
    data.array("static const double @_evidence[]", map(_number, ferns.entries.values.tolist()))


def write_c(recipe: Recipe, name: str) -> str:
    data, gaussians, shared = _Data(name), recipe.gaussians, recipe.shared
    sizes = {
        "columns": recipe.columns,
        "classes": recipe.labels,
        "scores": recipe.start,
        **{
            x: getattr(recipe, x)
            for x in (
                "markers",
                "markers_among_numbers",
                "gaussians",
                "shared",
                "lookups",
                "pairs",
                "linear",
            )
        },
    }
    constants = {f"n_{key}": len(items) for key, items in sizes.items()}
    constants |= {
        x: getattr(recipe, x)
        for x in ("fallback", "takes_missing", "takes_negatives", "only_binary")
    }
    constants |= {"is_bounded": recipe.bounded, "has_threshold": recipe.threshold is not None}
    data.constants(**constants)
    threshold = _number(recipe.threshold or 0)  # MSVC takes no NAN in a static initialiser
    data.parts.append(f"static const double {name}_threshold = {threshold};")
    for key in ("columns", "labels"):
        data.array(
            f"const char *const @_{key}[]", (_string(str(x)) for x in getattr(recipe, key)), "NULL"
        )
    data.array("static const double @_start[]", map(_number, recipe.start))
    data.cells("markers", recipe.markers)
    as_strings = (int(j in recipe.numbers_as_strings) for j in range(len(recipe.columns)))
    data.array("static const char @_numbers_as_strings[]", as_strings)
    spellings = [
        _braced([j, _cell(text), _number(number) if number == number else 0, int(number != number)])
        for j, numbers in recipe.numbers_as_strings.items()
        for text, number in numbers.items()
    ]
    data.constants(n_spellings=len(spellings))
    data.array("static const @_spelling @_spellings[]", spellings, "{0, {0, NULL, 0}, 0, 0}")
    data.cells("markers_among_numbers", recipe.markers_among_numbers)
    data.array("static const long @_gaussian_columns[]", (x.column for x in gaussians))
    data.table("gaussians", (line for x in gaussians for line in (x.mean, x.scale, x.log_norm)))
    data.array("static const long @_shared_columns[]", (x.column for x in shared))
    data.table("shared", (np.concatenate([x.mean, x.scale, x.log_norm]) for x in shared), "3")
    _add_lookups(data, recipe)
    _add_ferns(data, recipe)
    data.table("linear", recipe.linear)
    head, code = Path(__file__).with_name("template.c").read_text(encoding="ascii").split("DATA")
    return head.replace("NAME", name) + "\n".join(data.parts) + code.replace("NAME", name)

"""Brings the tree of an older model file up to today's format. See docs/format.md."""

import numpy as np

from .._input.forms import split_number
from .._input.notation import MISSING, REFUSED
from .._input.times import NUMBER
from .._kernels.text.messages import WORDS_OF_FORMAT_1, pack, trim
from .._statistics.errors import expect
from .._statistics.stored import dump_strings, floats, narrowest
from .._support.typing import Tree
from ..core._kernels.common import STAND_INS


def migrate(tree: Tree, version: int) -> None:
    """In place. The tree may hold anything, so a fault may raise nearly any error."""
    for step in (_from_format_1, _from_format_2, _from_format_3)[version - 1 :]:
        step(tree)


def _from_format_3(tree: Tree) -> None:
    if tree["class"] != "NaiveBayes":
        return
    statistic = tree["statistic"]
    notations = [_notation_from_format_3(*fields) for fields in statistic["notations"]]
    statistic.update(notations=notations, stream=False, shares=None, tallies=[])
    for column in statistic["columns"]:
        column.update(forms=None)
        if column["type"] == "levels":
            column["apart"] = list(map(trim, column["apart"]))
    for joint in statistic["pairs"] + statistic.get("ferns", []):
        for bins in joint["cells"]:
            bins.update(forms=[])
    for ferns in statistic.get("ferns", []):
        ferns.update(stand_ins=np.zeros((len(ferns["cells"]), STAND_INS), np.uint8))


def _notation_from_format_3(
    column: int, measure: str, decimal: str, unit: str, order: str, skips_strays: bool
) -> Tree:
    """Return a notation that takes the same strings. It has no forms, then or later."""
    expect(type(skips_strays) is bool and decimal in (".", ","), "a notation is not valid")
    return {
        "column": column,
        "measure": measure,
        "form": split_number(f"1 {unit}", ".").form,
        "decimal": decimal if measure == NUMBER else "",
        "order": order,
        "others": MISSING if skips_strays else REFUSED,
        "is_plain": decimal == "." and not (unit or skips_strays),
    }


def _from_format_2(tree: Tree) -> None:
    tree.update(positional=False)
    if tree["class"] != "NaiveBayes":
        tree["grows"] = tree["ragged"]  # only dicts made such a model ragged
        return
    tree["settings"].update(ferns=None)
    tree["statistic"].update(identifiers=[], notations=[])
    for column in tree["statistic"]["columns"]:
        if column["type"] == "levels":
            column.update(joins=False, apart=[], spellings=[])
        if column["type"] == "cells":
            column.update(grid=None, outer=[])
        for of_type in column.get("families", ()):
            of_type["keys"] = dump_strings(*pack(of_type["keys"]))
            for name in ("lengths", "classes"):
                numbers = floats(of_type, name, (None,))
                expect(
                    ((numbers % 1 == 0) & (numbers >= 0) & (numbers < 2**31)).all(),
                    f"{name} are amiss",
                )
                of_type[name] = narrowest(numbers)


def _from_format_1(tree: Tree) -> None:
    tree.update(ragged=False, metadata=None)
    if tree["class"] != "NaiveBayes":
        return
    tree["settings"].update(pairs=None, missing="skip")
    if tree["params"] is not None:
        tree["params"].update(missing="skip")
    tree["statistic"]["pairs"] = []
    rows = tree["class_counts"]["totals"]
    for column in tree["statistic"]["columns"]:
        column["unlisted"] = None
        if column["type"] == "tokens":
            column.update(rule=WORDS_OF_FORMAT_1, families=[_by_entries(column)])
        elif tree["grows"] is True and (column["totals"] < rows * (1 - 1e-9)).any():
            # The file does not tell a key that was absent from a missing value.
            tree["ragged"] = True


def _by_entries(column: Tree) -> Tree:
    """Moves a text column's dense counts into the entries of its tokens."""
    dense = floats(column, "counts", (None, len(column["totals"])))
    of_type = {name: column.pop(name) for name in ("keys", "counts", "totals", "peak")}
    lengths = np.count_nonzero(dense, axis=1)
    return of_type | {
        "keys": [key for key, n in zip(of_type["keys"], lengths, strict=True) if n],
        "lengths": lengths[lengths > 0].astype(np.float64),
        "classes": dense.nonzero()[1].astype(np.float64),
        "counts": dense[dense != 0],
    }

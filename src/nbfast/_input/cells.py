"""Single cells: what they may be, which are missing, and the errors and warnings about them."""

import datetime
import math
import re
import reprlib
import sys
import warnings
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from itertools import islice, product
from numbers import Complex, Integral, Number, Real
from types import FrameType
from typing import Any

import numpy as np

from .._support.typing import PACKAGE, Scalar

DATES = "holds dates or times, which only the columns of NaiveBayes can; convert them to numbers"
"""The message of a `CellError` for dates where there may be none."""
_TEMPORAL = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_MAY_BE_NAN = (float, np.floating, np.datetime64, np.timedelta64)
STRINGS, NUMBERS = 1, 2
"""The two types of value that a level can be. Booleans are numbers, since True is 1."""
# An interval as pandas prints it. The groups are a bracket, the two ends and a bracket.
_INTERVAL = re.compile(r"([(\[])(-?\d+(?:\.\d+)?|-inf), (-?\d+(?:\.\d+)?|inf)([)\]])")


class _Brief(reprlib.Repr):
    """A repr that prints a few items of a container, to a small depth."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxlist = self.maxtuple = self.maxdict = 24
        self.maxstring = self.maxlong = self.maxother = 200

    def repr_dict(self, value: dict[Any, Any], level: int) -> str:
        """Return the repr of a dict's first items, in their order. `reprlib` would sort them."""
        items = islice(value.items(), self.maxdict) if level > 0 else ()
        texts = [
            f"{self.repr1(key, level - 1)}: {self.repr1(item, level - 1)}" for key, item in items
        ]
        if len(texts) < len(value):
            texts.append("...")
        return "{" + ", ".join(texts) + "}"

    def repr_instance(self, value: Any, level: int) -> str:
        """Return the repr of an object for whose type `reprlib` has no method.

        A subclass of a container, or an array of objects, would otherwise print all that it holds.
        One item more than is printed is passed on, so that the repr ends in an ellipsis.
        """
        if isinstance(value, Mapping):
            return self.repr_dict(dict(islice(value.items(), 25)), level)
        if isinstance(value, np.ndarray) and value.dtype == object:
            return self.repr_list(list(value.flat[:25]), level)
        if isinstance(value, list | tuple):
            return self.repr_list(list(value[:25]), level)
        return super().repr_instance(value, level)


brief_repr = _Brief().repr


class WrongType(TypeError, ValueError):
    """An argument of the wrong type. It is both errors, as scikit-learn's checks expect."""


class CellError(WrongType):
    """A value in X that the model cannot take. It is a `ValueError` and a `TypeError`.

    Attributes
    ----------
    column : str, bool, int or float
        The column's name; an array's columns are named 0, 1, ...
    row : int or None
        The position of the first row that has the value, counted from 0. It is None if the column
        as a whole cannot be read.
    value : object
        What the cell holds.

    Examples
    --------
    >>> import nbfast
    >>> model = nbfast.NaiveBayes().fit([{"age": 23}, {"age": 52}], ["rent", "own"])
    >>> try:
    ...     model.predict([{"age": 30}, {"age": "forty"}])
    ... except nbfast.CellError as error:
    ...     print(error.column, error.row, error.value)
    age 1 forty
    """

    def __init__(
        self, message: str, value: Any = None, column: Scalar | None = None, row: int | None = None
    ) -> None:
        super().__init__(message)
        self.value = value
        self.column = column
        self.row = row


def in_column(error: CellError, column: Scalar) -> CellError:
    """Return the error with the column's name as the subject of its message, if it had none."""
    if error.column is not None:
        return error
    return CellError(f"column {column!r} {error}", error.value, column)


def is_missing(cell: object) -> bool:
    """Return whether a cell is None, NaN, NaT, pandas' NA or NumPy's masked constant."""
    if cell is None or (isinstance(cell, _MAY_BE_NAN) and cell != cell):
        return True
    return type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant")


def plain(cell: Any) -> Scalar | None:
    """Return a cell as a built-in value, or None if it is missing.

    A cell that cannot be one, such as a date or a list, raises a `CellError`.
    """
    if type(cell) in (str, int, bool) or (type(cell) is float and cell == cell):
        return cell
    if is_missing(cell):
        return None
    if isinstance(cell, str):
        return str.__str__(cell)
    if isinstance(cell, np.bool_):
        return bool(cell)
    if isinstance(cell, _TEMPORAL):
        raise CellError(DATES, cell)
    if isinstance(cell, Integral):
        return int(cell)
    if isinstance(cell, Real) or (isinstance(cell, Number) and not isinstance(cell, Complex)):
        return _plain_number(cell)
    if type(cell).__name__ in ("Interval", "UUID"):  # pandas.cut gives the first
        return str(cell)
    raise wrong_type(cell)


def _plain_number(cell: Any) -> Scalar | None:
    """Return a number as a float, or None for NaN.

    A whole number that a float would round, such as a large Decimal, becomes an int.
    """
    number = float(cell)
    if number.is_integer() and number != cell and int(cell) == cell:
        return int(cell)
    return None if math.isnan(number) else number


def wrong_type(cell: object) -> CellError:
    """Return the error for a cell that is not a string, a boolean or a real number."""
    return CellError(
        f"holds {shown(cell)} ({type(cell).__name__}), but each cell of an argument must be "
        "a string, a boolean or a real number; convert it first",
        cell,
    )


def as_level(cell: Any) -> Scalar | None:
    """Return a cell as a level, which is its `plain` value and must be finite.

    A whole float becomes an integer, so that 1.0 is shown and saved as 1.
    """
    value = plain(cell)
    if type(value) is float:
        if math.isinf(value):
            raise CellError(
                "holds infinity; replace it with a finite value or a missing value", value
            )
        return int(value) if value.is_integer() else value
    return value


def as_known(level: Scalar, known: Container[Scalar]) -> Scalar:
    """Return the known level that is the same interval as an unknown one, or else the unknown one.

    pandas prints one interval as (10, 20] or as (10.0, 20.0], by what else its column holds.
    """
    found = _INTERVAL.fullmatch(level) if isinstance(level, str) else None
    if found:
        wholes = (end.removesuffix(".0") for end in found.group(2, 3))
        for low, high in product(*((whole, whole + ".0") for whole in wholes)):
            if (twin := f"{found[1]}{low}, {high}{found[4]}") in known:
                return twin
    return level


def as_name(name: Any) -> Scalar:
    """Return a column's name as a scalar. Any other, such as a date or a tuple, becomes text."""
    if isinstance(name, tuple):
        return str(
            tuple(shown(part) if isinstance(part, tuple) else as_name(part) for part in name)
        )
    try:
        value = plain(name)
    except CellError:
        value = None
    return str(name) if value is None else value


def value_types_of(levels: Iterable[Scalar | None]) -> int:
    """Return the flags `STRINGS` and `NUMBERS` for the types that are among some levels."""
    types = set(map(type, levels)) - {type(None)}
    return STRINGS * (str in types) | NUMBERS * bool(types - {str})


def wrong_value_type(value: Scalar) -> CellError:
    """Return the error for a string in a column fitted on numbers, or for the reverse."""
    found, fitted = ("string", "numbers") if isinstance(value, str) else ("number", "strings")
    found = "boolean" if isinstance(value, bool) else found
    return CellError(
        f"holds the {found} {shown(value)}, but was fitted on {fitted}; convert it first, "
        "or list it in missing_values if it marks a missing value",
        value,
    )


def shown(value: object) -> str:
    """Return a short repr for a message. It is quick, however large or nested the value is."""
    text = brief_repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def class_name(thing: object) -> str:
    """Return the name of an object's class, after the public part of its module's name."""
    package = re.split(r"\._(?:models?|sklearn|table)\.", type(thing).__module__)[0]
    return f"{package}.{type(thing).__name__}"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(PACKAGE + "."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


# Warnings about input that is legal, but probably a mistake. Each is given once for a call.


def warn_about_labels(labels: Sequence[Scalar], markers: Collection[Scalar]) -> None:
    """Warn of each new class whose label is one of the markers of `missing_values`."""
    for label in labels:
        if isinstance(label, str) and label in markers:
            warn(
                f"The label {shown(label)} is in missing_values, which applies only to X, so it "
                "counts as a class; drop those rows if they have no label"
            )


def warn_about_unseen(shares: Mapping[Scalar, float]) -> None:
    """Warn of columns that mostly hold unseen levels, given each one's share of such cells."""
    named = ", ".join(f"{name!r} ({share:.0%})" for name, share in islice(shares.items(), 5))
    more = f" and {len(shares) - 5} more" if len(shares) > 5 else ""
    noun = "columns" if len(shares) > 1 else "column"
    warn(
        f"Most cells are unseen levels, which add nothing, in {noun} {named}{more}. Check that "
        "the values are spelt and coded as in training, or ignore the column if it is an identifier"
    )


def warn_about_unspaced(column: Scalar) -> None:
    """Warn that a text column holds a script that is written without spaces between words."""
    warn(
        f"Column {column!r} holds Thai, Lao, Khmer or Myanmar in at least one message, and "
        "kinds='text' does not cut those into words. If that is more than a stray emoticon, use "
        "kinds='ngrams', or give each message as a list of tokens"
    )


def warn_about_token_lists(messages: Sequence[Any]) -> None:
    """Warn if lists of tokens look like a table's rows: all of one length, and with spaces."""
    sample = messages[:100]  # enough for a warning, and quick on any number of rows
    if all(
        isinstance(tokens, list | tuple)
        and len(tokens) == (len(sample[0]) if len(sample) > 1 else 1)
        and any(isinstance(token, str) and " " in token for token in tokens)
        for tokens in sample
    ):
        warn(
            "In a text model each inner list is one message's tokens, but these look like rows "
            "of messages. Pass each message as a bare string, or use a frame for several columns"
        )

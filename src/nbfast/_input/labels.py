"""Labels, the classes that they make, and sample weights.

A label's plain spelling disregards its padding, letter case and Unicode form.
"""

import math
from collections.abc import Container, Mapping, Sequence, Sized
from itertools import compress
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from .._kernels.encode.factorize import are_numbers
from .._support.lazy import lazy, loaded
from .._support.typing import ClassOrder, Scalar
from ..core._types import Array, Floats
from .cells import CellError, WrongType, plain, shown, warn
from .columns import Coded, Numbers, as_flat_array, as_numbers, factorize, from_array
from .frames import library_of
from .spelling import SpellingIndex, commonest, plain_spelling, with_its_case

# The limit on the labels in the `classes` of partial_fit. More are probably identifiers of rows.
_MOST_DECLARED = 1 << 20


def _common_dtype(labels: Sequence[Scalar]) -> type:
    """Return the dtype of an array from which the labels come back as they went in."""
    types = set(map(type, labels))
    if str in types:  # NumPy's strings drop a final NUL
        return object if any(str(label).endswith("\0") for label in labels) else str
    if types == {bool}:
        return bool
    low, high = int(min(labels)), int(max(labels))
    if float in types:
        are_exact = all(abs(label) < 2**53 or type(label) is float for label in labels)  # type: ignore[arg-type]
        return np.float64 if are_exact else object
    if low >= -(2**63) and high < 2**63:
        return np.int64
    return np.uint64 if low >= 0 and high < 2**64 else object


class Classes:
    """A model's distinct labels. `labels` and `array` have them sorted, as users see them.

    Counts are kept by class id, which is a class's position in the order of arrival, so that a new
    class moves no counts. `class_order` leads from the one order to the other.
    """

    def __init__(self, labels: Sequence[Scalar], dtype: Any = None) -> None:
        _check_one_type(labels)
        # The list and the dicts may go on beyond this object's own labels: see `extended`.
        self._labels = sorted(set(labels))
        self._ids = {label: class_id for class_id, label in enumerate(self._labels)}
        self._spellings = SpellingIndex()
        self._size = len(self._labels)
        self._dtype = None if dtype is None else np.dtype(dtype)

    def __len__(self) -> int:
        return self._size

    def __contains__(self, label: Any) -> bool:
        return self.id_of(label) is not None

    def id_of(self, label: Any) -> int | None:
        """Return the class id of a label, or None if it is unknown."""
        class_id = self._ids.get(label)
        return class_id if class_id is not None and class_id < self._size else None

    def spelt_like(self, label: Scalar) -> list[Scalar]:
        """Return the labels that have the same plain spelling as this one."""
        return [self._labels[i] for i in self._spellings.find(label, self._labels, self._size)]

    def known_as(self, label: Scalar) -> Scalar:
        """Return a label as it is, or if it is unknown, the one class with its plain spelling."""
        twins = () if label in self else self.spelt_like(label)
        return twins[0] if len(twins) == 1 else label

    @lazy
    def by_id(self) -> list[Scalar]:
        """The labels, in the order of their class ids."""
        return self._labels[: self._size]

    @lazy
    def class_order(self) -> ClassOrder:
        """The class ids, in the sorted order of their labels."""
        return tuple(sorted(range(len(self)), key=self.by_id.__getitem__))

    @lazy
    def array(self) -> Array:
        """The sorted labels, as a read-only array."""
        ordered = sorted(self.by_id)
        array = np.array(ordered, _common_dtype(ordered) if self._dtype is None else self._dtype)
        array.flags.writeable = False
        return array

    @lazy
    def labels(self) -> tuple[Scalar, ...]:
        """The sorted labels, as the built-in values of `array`."""
        return tuple(self.array.tolist())

    @lazy
    def are_indices(self) -> bool:
        """Whether each label equals its index in `array`."""
        return self.array.dtype == np.intp and self.labels == tuple(range(len(self)))

    def extended(self, other: "Classes") -> "Classes":
        """Return these classes with the other's new labels added, under new ids.

        The result shares this object's list and dicts, so that the cost depends on the new labels
        alone. If another extension shares them already, they are copied.
        """
        new = [label for label in other.by_id if label not in self]
        if not new:
            return self
        _check_one_type([self._labels[0], new[0]])
        result = Classes((), self._dtype if str(self._dtype) == str(other._dtype) else None)
        if len(self._labels) == self._size:
            result._labels, result._ids = self._labels, self._ids
            result._spellings = self._spellings
        else:
            new = self.by_id + new
        first = len(result._labels)
        result._labels.extend(new)
        result._ids.update((label, class_id) for class_id, label in enumerate(new, first))
        result._size = len(result._labels)
        return result

    def renamed(self, names: Mapping[Scalar, Scalar]) -> "Classes":
        """Return these classes with the same ids, and with the new labels that `names` gives."""
        labels = [names.get(label, label) for label in self.by_id]
        result = Classes(labels)
        result._labels = labels  # which the constructor sorted
        result._ids = {label: i for i, label in enumerate(result._labels)}
        return result

    def since(self, known: Sized) -> list[Scalar]:
        """Return the labels that were added to `known`, of which these are an extension."""
        return self._labels[len(known) : self._size]

    def in_order(self) -> "Classes":
        """Return these classes with ids that follow the sorted order."""
        return Classes(self.labels, self.array.dtype)

    def index(self, label: Any, name: str) -> int:
        """Return the index in `labels` of a label that the user gave as the argument `name`."""
        if plain(label) not in self:
            raise ValueError(
                f"{name} is {shown(label)}, but the classes are {shown(list(self.labels))}"
            )
        return self.labels.index(label)

    def ids_of(self, labels: Sequence[Scalar], default: int = -1) -> Array:
        """Return the class id of each label, or `default` for one that is unknown."""
        ids = map(self.id_of, labels)
        return np.array([default if class_id is None else class_id for class_id in ids], np.int32)


class Labels(NamedTuple):
    """The target y, as its distinct labels and a code for each row."""

    codes: Array  # int32, and the caller's to change
    found: list[Scalar]  # the distinct labels, which the codes index
    dtype: Any  # for the array of classes, or None if the labels are to decide it
    declared: bool = False  # y had a categorical dtype

    @classmethod
    def joined(cls, parts: "Sequence[Labels]") -> "Labels":
        """Return the rows of all the parts in turn, with only the labels that some row has."""
        code_of: dict[Scalar, int] = {}
        codes = []
        for part in parts:
            used = np.flatnonzero(np.bincount(part.codes))
            recoded = np.zeros(len(part.found), np.int32)
            recoded[used] = [code_of.setdefault(part.found[i], len(code_of)) for i in used.tolist()]
            codes.append(recoded[part.codes])
        dtype = parts[0].dtype if len({str(part.dtype) for part in parts}) == 1 else None
        return cls(
            np.concatenate(codes), list(code_of), dtype, any(part.declared for part in parts)
        )


def _check_one_type(labels: Sequence[Scalar]) -> None:
    """Refuse labels that mix strings and numbers."""
    strings = [label for label in labels if isinstance(label, str)]
    if 0 < len(strings) < len(labels):
        number = next(label for label in labels if not isinstance(label, str))
        raise ValueError(
            f"the labels mix strings and numbers, such as {shown(strings[0])} and "
            f"{shown(number)}; convert them to one type"
        )


def _several_labels(name: str, fault: str) -> ValueError:
    """Return the error for a y that has more than one label in a row."""
    return ValueError(
        f"{name} should be a 1d array, but {fault}; give one label a row. A row that has several "
        "must stand once for each: see 'Give a document several tags' in the manual's page on text"
    )


def check_present(codes: Array, levels: Sequence[Any], name: str) -> None:
    """Refuse coded labels of which one is missing. `name` is that of the argument."""
    missing = [code for code, label in enumerate(levels) if plain(label) is None]
    if missing or codes.min() < 0:
        row = np.isin(codes, [-1, *missing]).argmax()
        raise ValueError(
            f"Input {name} contains NaN. A label is missing in row {row}: drop or label that row"
        )


def _check_label(label: Any, name: str) -> Scalar:
    """Return a label as a built-in value, and refuse a float that is infinite or fractional."""
    value = plain(label)
    assert value is not None
    if isinstance(value, float) and math.isinf(value):
        raise ValueError(
            f"Input {name} contains infinity or a value too large for dtype('float64')."
        )
    if isinstance(value, float) and not value.is_integer():
        raise ValueError(
            f"Unknown label type: continuous. {name} holds the fractional label {value!r}; "
            "a classifier needs strings, booleans or whole numbers"
        )
    return value


def _is_sequence(label: object) -> bool:
    return isinstance(label, list | tuple) or (isinstance(label, np.ndarray) and label.ndim > 0)


def _one_column(y: Any, name: str) -> Any:
    """Return the one column of a two-dimensional y, with a warning. Refuse any other shape."""
    if isinstance(y, list | tuple):
        widths = {len(row) if _is_sequence(row) else None for row in y}
        shape = (len(y), *widths) if len(widths) == 1 else (len(y),)
    else:
        shape = y.shape
    if len(shape) != 2 or shape[1] != 1:
        raise _several_labels(name, "has sequences" if len(shape) == 1 else f"has shape {shape}")
    warn(
        f"A column-vector {name} was passed when a 1d array was expected. Use {name}.ravel().",
        loaded("sklearn.exceptions", "DataConversionWarning", UserWarning),
    )
    return [row[0] for row in y] if isinstance(y, list | tuple) else y[:, 0]


def _factorize_labels(y: Any, name: str) -> tuple[Coded, Any]:
    """Return y as codes that the caller may change, and the dtype of its labels or None."""
    if series := library_of(y, "series"):
        column = series.read(y) if len(y) else Numbers(np.empty(0))
        dtype: Any = object
    elif isinstance(y, list | tuple):
        nested = len(y) and _is_sequence(y[0])
        return factorize(_one_column(y, name) if nested else y), None
    else:
        y = np.arange(y.start, y.stop, y.step) if isinstance(y, range) else np.asanyarray(y)
        y = y if y.ndim == 1 else np.ravel(_one_column(y, name))
        column = from_array(y) if len(y) else Numbers(np.empty(0))
        dtype = y.dtype
    if isinstance(column, Numbers):
        as_numbers(column)  # which refuses dates
        values = column.values if column.values.itemsize <= 8 else column.values.astype(float)
        coded = factorize(values)
        if column.mask is not None:
            coded.codes[column.mask] = -1
        return coded, values.dtype.newbyteorder("=")
    if series:  # its codes may be the user's array, and it may have levels that no row has
        used = factorize(column.codes)
        levels = [column.levels[i] if i >= 0 else None for i in used.levels]
        column = Coded(used.codes, levels, column.declared)
    are_strings = np.dtype(dtype).kind in "UO" and all(
        isinstance(label, str) for label in column.levels
    )
    return column, np.dtype(dtype).newbyteorder("=") if are_strings else None


def _check_one_for_each(n_labels: int, n_rows: int | None) -> None:
    """Refuse a number of labels that is not the number of rows, if that is known."""
    if n_rows is not None and n_labels != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows and {n_labels} labels; "
            "give one label a row"
        )


def read_labels(y: Any, n_rows: int | None, owner: str, name: str = "y") -> Labels:
    """Check y and return it as `Labels`. `n_rows` is the length that it must have, if any.

    Errors call the model `owner`, and the argument `name`.
    """
    if isinstance(y, Labels):
        return y._replace(codes=y.codes.copy())
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None")
    if isinstance(y, range):  # before a huge one is made into an array
        _check_one_for_each(len(y), n_rows)
    try:
        (codes, levels, declared), dtype = _factorize_labels(y, name)
        _check_one_for_each(len(codes), n_rows)
        if not len(codes):
            raise ValueError(f"{name} is empty; give at least one label")
        check_present(codes, levels, name)
        found = [_check_label(label, name) for label in levels]
    except CellError as error:
        if isinstance(error.value, list | tuple | set | frozenset | np.ndarray):
            several = _several_labels(name, f"holds {shown(error.value)}")
            raise WrongType(f"Unknown label type: {several}") from None
        raise WrongType(f"Unknown label type: {name} {error}") from None
    return Labels(codes, found, dtype, declared)


def is_categorical(y: Any) -> bool:
    """Return whether y has a categorical dtype."""
    series = library_of(y, "series")
    return bool(series and getattr(series.read(y), "declared", False))


def class_names(
    rows: Mapping[Any, float], known: Classes | None, listed: Container[Scalar]
) -> dict[Scalar, Scalar]:
    """Return a map from each new label that is a variant spelling to the name of its class.

    `rows` has the number of rows of each new label. Labels that differ only in padding or Unicode
    form are one class. Those that differ in letter case are refused, unless both are `listed`.
    """
    groups: dict[str, dict[str, float]] = {}
    for label, n_rows in rows.items():
        if isinstance(label, str):
            groups.setdefault(plain_spelling(label), {})[label] = n_rows
    names: dict[Scalar, Scalar] = {}
    for group in groups.values():
        twins = [] if known is None else known.spelt_like(next(iter(group)))
        # A known class has infinitely many rows, so that it keeps its name.
        by_case = {
            with_its_case(twin): {twin: math.inf}
            for twin in reversed(twins)
            if isinstance(twin, str)
        }
        for label, n_rows in group.items():
            by_case.setdefault(with_its_case(label), {})[label] = n_rows
        for spellings in by_case.values():
            name = commonest(spellings)
            names.update((label, name) for label in spellings if label != name)
        are_listed = all(any(label in listed for label in case) for case in by_case.values())
        is_new = any(math.inf not in case.values() for case in by_case.values())
        if len(by_case) > 1 and is_new and not are_listed:
            first, second = map(commonest, list(by_case.values())[:2])
            raise ValueError(
                f"the labels {shown(first)} and {shown(second)} differ only in letter case, so it "
                "is not clear whether they are one class; spell them alike or, if they are two, "
                "give y a categorical dtype or list both in partial_fit's classes"
            )
    return names


def read_classes(classes: Any, owner: str) -> tuple[Classes, bool]:
    """Return the classes that partial_fit's `classes` lists, and whether it repeats a label."""
    given = list(classes) if isinstance(classes, set | frozenset) else classes
    if isinstance(given, Sequence | np.ndarray) and length_hint(given) > _MOST_DECLARED:
        first = read_labels(given[: _MOST_DECLARED + 1], None, owner, "classes")
        if len(first.found) > _MOST_DECLARED:  # so it does not merely repeat a few labels
            raise ValueError(
                f"classes has {len(given):,} labels, and the limit is 2**20; check that they are "
                "not identifiers"
            )
    labels = read_labels(given, None, owner, "classes")
    declared = Classes(labels.found, labels.dtype)
    return declared, len(declared) < len(labels.codes)


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """Check `sample_weight` and return it as one double for each row, or None if it is None."""
    if sample_weight is None:
        return None
    given = as_flat_array(sample_weight)
    try:
        is_real = given.dtype.kind in "biuf" or (given.dtype == object and are_numbers(given.flat))
        if not is_real or np.any(getattr(given, "mask", False)):
            raise TypeError
        weights = np.require(np.asarray(given), np.float64, ("C", "A"))
    except (TypeError, ValueError, OverflowError):
        raise ValueError("sample_weight must hold a real number for each row") from None
    if given.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {n_rows} rows; "
            "give one weight a row"
        )
    if not 0 <= weights.min() <= weights.max() < np.inf:
        row = np.flatnonzero(~np.isfinite(weights) | (weights < 0))[0]
        raise ValueError(
            f"sample_weight is {weights[row]} in row {row}; weights must be finite, "
            "and not negative or NaN"
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one must be positive")
    return weights


class WeightSummary(NamedTuple):
    """A summary of the rows with a positive weight.

    It tells weights that count rows from shares, which are weights scaled to a small sum such as 1.
    """

    total: float
    n_rows: int
    largest: float
    labels: frozenset[Scalar]

    @classmethod
    def of(cls, labels: Labels, weights: Floats) -> "WeightSummary":
        """Return the summary of some rows."""
        is_held = np.bincount(labels.codes, weights, len(labels.found)) > 0
        held = frozenset(compress(labels.found, is_held.tolist()))
        with np.errstate(over="ignore"):
            return cls(
                float(weights.sum()), int(np.count_nonzero(weights)), float(weights.max()), held
            )

    @classmethod
    def joined(cls, *parts: "WeightSummary") -> "WeightSummary":
        """Return the summary of the rows of all the parts, of which there may be none."""
        totals, n_rows, largest, labels = zip((0.0, 0, 0.0, frozenset()), *parts, strict=True)
        return cls(sum(totals), sum(n_rows), max(largest), frozenset().union(*labels))

    def shares(self) -> tuple[float, float] | None:
        """Return the `unit` and the largest weight, if the weights are shares."""
        return None if self.unit() == 1 else (self.unit(), self.largest)

    def unit(self) -> float:
        """Return the weight that stands for one row. That is 1, unless the weights are shares.

        They are if they sum to no more than the number of classes, over more rows than that.
        """
        if not self.total <= len(self.labels) * (1 + 1e-6) < self.n_rows:
            return 1.0
        mean = self.total / self.n_rows
        return self.largest if mean > self.largest * (1 - 1e-9) else mean  # equal ones become 1


def check_same_order(X: Any, y: Any, sample_weight: Any) -> None:
    """Refuse pandas objects whose indexes show that one was reordered without the other."""
    indexed = loaded("pandas", "DataFrame", ()), loaded("pandas", "Series", ())
    for name, beside in (("y", y), ("sample_weight", sample_weight)):
        if (
            isinstance(X, indexed)
            and isinstance(beside, indexed)
            and _is_reordered(X.index, beside.index)
        ):
            raise ValueError(
                f"X and {name} have the same index in different orders, so it is not clear which "
                f"rows go together; give {name}.loc[X.index] to pair them by index, or "
                f"{name}.to_numpy() to pair them by position"
            )


def _is_reordered(index: Any, other: Any) -> bool:
    """Return whether two pandas indexes have the same unique entries, in different orders."""
    return (
        len(index) == len(other)
        and not index.equals(other)
        and index.nlevels == other.nlevels
        and index.is_unique
        and index.isin(other).all()
    )

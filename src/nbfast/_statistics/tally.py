"""A column's raw values by class, which a stream keeps so that it can judge the column again."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .._input.cells import as_level
from .._input.labels import Classes
from .._kernels.count.update import ROUNDING, Journal
from .._math.hyperloglog import REGISTERS, sketch_of
from .._support.typing import Scalar, Tree
from .counts import LEAST_COUNT
from .errors import expect


class Entry(NamedTuple):
    """The number of rows that had a value and a label, and the sum of their weights."""

    value: Scalar
    label: Scalar
    rows: float
    weight: float


class Tally:
    """The rows of one column, by their value as it was given and by their label.

    `counts` has the rows and the weight of each, where a weight is in units of `scale`, so that
    decay touches only that. `n_seen` is the number of rows that ever came: forgetting leaves it.
    If `counts` lacks values that a file left out, `sketch` still tells about how many there were.
    """

    __slots__ = ("counts", "n_seen", "scale", "sketch")

    def __init__(
        self, entries: Iterable[Entry] = (), n_seen: float | None = None, sketch: bytes = b""
    ) -> None:
        self.sketch = sketch
        self.counts: dict[Scalar, dict[Scalar, tuple[float, float]]] = {}
        self.scale, n_rows = 1.0, 0.0
        for value, label, rows, weight in entries:
            by_label = self.counts.setdefault(value, {})
            old_rows, old_weight = by_label.get(label, (0.0, 0.0))
            by_label[label] = old_rows + rows, old_weight + weight
            n_rows += rows
        self.n_seen = n_rows if n_seen is None else n_seen

    def __iter__(self) -> Iterator[Entry]:
        for value, by_label in self.counts.items():
            for label, (rows, weight) in by_label.items():
                yield Entry(value, label, rows, weight * self.scale)

    def copy(self) -> "Tally":
        twin = self.scaled(1.0)
        twin.counts = {value: by_label.copy() for value, by_label in self.counts.items()}
        return twin

    def scaled(self, factor: float) -> "Tally":
        """Return a tally that takes the place of this one, with every weight multiplied."""
        twin = Tally((), self.n_seen, self.sketch)
        twin.counts, twin.scale = self.counts, self.scale * factor
        if twin.scale < 1e-20:  # before a later weight, divided by it, could overflow
            return Tally((x for x in twin if x.weight >= LEAST_COUNT), self.n_seen, self.sketch)
        return twin

    def add_one(self, value: Scalar, label: Scalar, journal: Journal) -> None:
        """Stage adding one row."""
        by_label = self.counts.get(value)
        if by_label is None:
            journal.defer(self.counts.__setitem__, value, {label: (1.0, 1 / self.scale)})
        else:
            rows, weight = by_label.get(label, (0.0, 0.0))
            journal.defer(by_label.__setitem__, label, (rows + 1, weight + 1 / self.scale))
        journal.defer(setattr, self, "n_seen", self.n_seen + 1)

    def add(self, other: "Tally", sign: int, journal: Journal) -> bool:
        """Stage adding or subtracting another tally, or return False if this one lacks its rows."""
        changed = {value: self.counts.get(value, {}).copy() for value in other.counts}
        for value, label, rows, weight in other:
            old_rows, old_weight = changed[value].pop(label, (0.0, 0.0))
            new_weight = old_weight + sign * weight / self.scale
            if new_weight < -ROUNDING * old_weight:
                return False
            if new_weight > ROUNDING * old_weight:
                changed[value][label] = max(old_rows + sign * rows, 1.0), new_weight
        journal.defer(self.counts.update, changed)
        for value in [value for value, by_label in changed.items() if not by_label]:
            journal.defer(self.counts.pop, value)
        if sign > 0:
            journal.defer(setattr, self, "n_seen", self.n_seen + other.n_seen)
            journal.defer(
                setattr,
                self,
                "sketch",
                bytes(map(max, self.sketch, other.sketch)) or self.sketch or other.sketch,
            )
        return True

    def without_values(self) -> "Tally":
        """Return a tally with only a sketch of this one's values, from which none can be read."""
        return Tally((), self.n_seen, sketch_of(list(self.counts), self.sketch))

    def dump(self, classes: Classes) -> Tree:
        """Return what the model file holds. The classes must be sorted."""
        entries = sorted(self, key=lambda x: (isinstance(x.value, str), x))
        listed = [[x.value, classes.id_of(x.label), x.rows, x.weight] for x in entries]
        return {"seen": self.n_seen, "entries": listed, "sketch": list(self.sketch)}


def restore_tally(tree: Tree, classes: Classes) -> Tally:
    def is_positive(number: Any) -> bool:
        return type(number) is float and 0 < number < math.inf

    entries = []
    for value, class_id, rows, weight in tree["entries"]:
        is_class = type(class_id) is int and 0 <= class_id < len(classes)
        is_counted = is_positive(rows) and is_positive(weight)
        expect(as_level(value) is not None and is_class and is_counted, "a tally is not valid")
        entries.append(Entry(value, classes.by_id[class_id], rows, weight))
    expect(is_positive(tree["seen"]), "a tally is not valid")
    expect(
        type(tree["sketch"]) is list and len(tree["sketch"]) in (0, REGISTERS),
        "a sketch is not valid",
    )
    return Tally(entries, tree["seen"], bytes(tree["sketch"]))

"""How a stream judges its columns again as they grow, so that its first rows do not bind it.

A column that first comes in an update is open: the model keeps a `Tally` of its raw values. From
time to time the tally is judged as `fit` would judge those rows. If the verdict is a new one, the
column's term is counted afresh from the tally. A column that is no longer open is settled.

A verdict is a `Reading`: the column's kind, and the notation in which its strings write numbers or
dates. A string's form has `#` in place of its number, so `5kg` has the form `#kg`.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._input.cells import NUMBERS, CellError, as_level, value_types_of
from .._input.columns import as_coded, factorize, has_values, sum_by_cell
from .._input.labels import Classes
from .._input.notation import BARE, PLAIN_NUMBERS, REFUSED, Notation
from .._input.schema import Schema
from .._input.table import Table
from .._kernels.model import LEAST_COUNT, Journal, TallyCore
from .._kernels.text.messages import hash_spellings
from .._model.counts import expect
from .._model.state import State, merge
from .._support.typing import Key, Scalar, Tree
from ..core._batch_counting import Targets
from .batch import Batch, BatchColumn
from .binned import Binned
from .categorical import Categorical
from .inference import Census
from .kinds import LEAST_IDENTIFIERS, Reading, goes_by_values, has_an_identifiers_name, judge
from .levels import as_levels
from .settings import TableSettings
from .terms import ColumnTerm, NumberTerm
from .text import Text

# A column is settled once it has had so many values, or its distinct ones are so long in all.
# That bounds the memory that its tally takes.
MOST_ROWS = 1 << 17
MOST_CHARACTERS = 1 << 24
# A tally of at most so many distinct values is quick to judge, and is saved with its model.
FEW_VALUES = 256
# A column is no identifier if a sketch puts its distinct values below this share of its rows.
_MOST_DISTINCT = 0.5
REGISTERS = 256  # the bytes of a sketch, which counts distinct values to about 7%


def sketch_of(values: list[Scalar], earlier: bytes = b"") -> bytes:
    """Return the HyperLogLog sketch of some values, joined with an `earlier` one.

    See Flajolet and others, 2007.
    """
    registers = np.frombuffer(earlier or bytes(REGISTERS), np.uint8).copy()
    # A hash's first bits choose a register, which keeps the most leading zeros of the rest, plus 1.
    rest, indices = np.modf(hash_spellings(values) * REGISTERS)
    np.maximum.at(registers, indices.astype(np.intp), (1 - np.frexp(rest)[1]).astype(np.uint8))
    return registers.tobytes()


def n_distinct(sketch: bytes) -> float:
    """Return an estimate of the number of distinct values that went into a sketch."""
    # The constants 0.718 and 2.5 are the paper's, for 256 registers.
    estimate = 0.718 * REGISTERS**2 / sum(2.0**-register for register in sketch)
    n_empty = sketch.count(0)
    if n_empty and estimate < 2.5 * REGISTERS:  # the empty registers then give a better one
        return REGISTERS * math.log(REGISTERS / n_empty)
    return estimate


class Entry(NamedTuple):
    """The number of rows that had a value and a label, and the sum of their weights."""

    value: Scalar
    label: Scalar
    rows: float
    weight: float


class Tally(TallyCore):
    """The rows of one column, by their value as it was given and by their label.

    `counts` has the rows and the weight of each, where a weight is in units of `scale`, so that
    decay touches only that. `n_seen` is the number of rows that ever came: forgetting leaves it.
    If `counts` lacks values that a file left out, `sketch` still tells about how many there were.
    """

    __slots__ = ("sketch",)

    def __init__(
        self, entries: Iterable[Entry] = (), n_seen: float | None = None, sketch: bytes = b""
    ) -> None:
        self.sketch = sketch
        for entry in entries:
            self.count(*entry)
        if n_seen is not None:
            self.n_seen = n_seen

    def __iter__(self) -> Iterator[Entry]:
        for value, by_label in self.counts.items():
            for label, (rows, weight) in by_label.items():
                yield Entry(value, label, rows, weight * self.scale)

    def copy(self) -> "Tally":
        """Return a tally that can be added to without changing this one."""
        twin = self.scaled(1.0)
        twin.counts = {value: by_label.copy() for value, by_label in self.counts.items()}
        return twin

    def scaled(self, factor: float) -> "Tally":
        """Return a tally that takes the place of this one, with every weight multiplied."""
        twin = Tally((), self.n_seen, self.sketch)
        twin.counts = self.counts
        twin.scale = self.scale * factor
        if twin.scale < 1e-20:  # before a later weight, divided by it, could overflow
            return Tally(
                (entry for entry in twin if entry.weight >= LEAST_COUNT), self.n_seen, self.sketch
            )
        return twin

    def stage_unlisted(self, other: "Tally", journal: Journal) -> None:
        """Stage taking on what another tally knows of the rows that its entries do not list."""
        n_unlisted = other.n_seen - sum(entry.rows for entry in other)
        journal.defer(setattr, self, "n_seen", self.n_seen + n_unlisted)
        # If only one of them has a sketch, the maximum is empty.
        sketch = bytes(map(max, self.sketch, other.sketch)) or self.sketch or other.sketch
        journal.defer(setattr, self, "sketch", sketch)

    def without_values(self) -> "Tally":
        """Return a tally with only a sketch of this one's values, from which none can be read."""
        return Tally((), self.n_seen, sketch_of(list(self.counts), self.sketch))

    def dump(self, classes: Classes) -> Tree:
        """Return what the model file holds. The classes must be sorted."""
        entries = sorted(self, key=lambda entry: (isinstance(entry.value, str), entry))
        listed = [
            [value, classes.id_of(label), rows, weight] for value, label, rows, weight in entries
        ]
        return {"seen": self.n_seen, "entries": listed, "sketch": list(self.sketch)}


def restore_tally(tree: Tree, classes: Classes) -> Tally:
    """Return the tally that `Tally.dump` saved, once it is checked."""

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


def _doubles(before: float, after: float) -> bool:
    """Return whether a growing count reaches a power of two, or enough for an identifier."""
    return math.frexp(before)[1] < math.frexp(after)[1] or before < LEAST_IDENTIFIERS <= after


def is_due(tally: Tally, n_rows: float, n_new_values: int, term: ColumnTerm | None) -> bool:
    """Return whether a column is to be judged when it gets more rows, with some new values."""
    n_values = len(tally.counts)
    n_seen = tally.n_seen + n_rows
    if n_values + n_new_values == 1 and isinstance(term, Categorical):  # as a tick box stays
        return n_seen >= MOST_ROWS
    if n_values < LEAST_IDENTIFIERS:
        if n_new_values:
            return True
        # Each of so few values was judged when it came. Once they have all repeated, more rows can
        # only show that two spellings tell the classes apart.
        has_repeated = tally.n_seen >= 4 * LEAST_IDENTIFIERS
        if has_repeated and isinstance(term, Categorical) and not term.has_variant_spellings:
            return n_seen >= MOST_ROWS
    return _doubles(tally.n_seen, n_seen) or _doubles(n_values, n_values + n_new_values)


def by_form_alone(notation: Notation) -> Notation:
    """Return a notation under which a bare number, such as `5` among `5k`, has a form."""
    return notation._replace(reads_bare=notation.form == BARE)


def saved_tallies(state: State) -> dict[int, Tally]:
    """Return the tallies that a model's file holds, none of which has a message or identifier."""
    saved = {}
    for j, tally in sorted(state.tallies.items()):
        if state.schema.name(j) in state.schema.identifiers:
            saved[j] = tally.without_values()
        elif len(tally.counts) <= FEW_VALUES and not isinstance(state.terms.get(j), Text):
            saved[j] = tally
    return saved


class Review:
    """What one update does to a model's open columns.

    `tallies` are the update's own, with None for a column that it settles. `recounted` has the new
    reading of each column whose counts so far are replaced by those in `terms`, or dropped.
    """

    def __init__(self, known: State | None, classes: Classes, is_forgotten: bool) -> None:
        self._tallies = known.tallies if known else {}
        self._classes = classes
        self._is_forgotten = is_forgotten
        self.tallies: dict[int, Tally | None] = {}
        self.recounted: dict[int, Reading] = {}
        self.terms: dict[Key, ColumnTerm] = {}

    def add(self, j: int, batch: Batch) -> None:
        """Tally a column of the update if it is open, and judge it again if that is due."""
        was_open = j in self._tallies
        if was_open:
            self.tallies[j] = None  # it is settled, unless it is found below to stay open
        elif self._is_forgotten or j not in batch.places:
            return
        column = batch.column(j)
        if not goes_by_values(batch.settings, column.name):
            return
        try:
            earlier = self._tallies[j] if was_open else self._first_tally(column, batch)
            if earlier is None:
                return
            added = self._tally_of(column, batch)
        except CellError:  # a list of tokens, or what only an ignored column may hold
            return
        if was_open:
            # Forgetting never changes how a column is read.
            if self._is_forgotten or self._reconsider(j, batch, earlier, added):
                self.tallies[j] = added
        elif added.counts and self._reconsider(j, batch, earlier, added):
            self.tallies[j] = Tally(chain(earlier, added))  # the model has no tally to add it to

    def _reconsider(self, j: int, batch: Batch, earlier: Tally, added: Tally) -> bool:
        """Judge a column on all its rows if that is due, and return whether it stays open."""
        column = batch.column(j)
        n_seen = earlier.n_seen + added.n_seen
        if not _needs_judging(column, batch, earlier, added):
            return n_seen < MOST_ROWS
        whole = Tally(chain(earlier, added), n_seen, earlier.sketch)
        is_ignored = j not in batch.places
        reading = _judged(column.name, whole, is_ignored, batch.settings, batch.schema)
        if reading and not _is_unchanged(reading, column, is_ignored):
            self.recount(j, column.name, whole, reading, batch.settings)
        n_characters = sum(len(value) for value in whole.counts if type(value) is str)
        return n_seen < MOST_ROWS and n_characters < MOST_CHARACTERS

    def _first_tally(self, column: BatchColumn, batch: Batch) -> Tally | None:
        """Return what a column has had before this update, if it is to be open from now on."""
        term = column.known
        if term is None:
            if not (column.strings or has_an_identifiers_name(column.name)):
                return None
            is_declared = getattr(column.cells, "declared", False)  # it has a categorical dtype
            is_long = np.count_nonzero(has_values(column.cells)) >= MOST_ROWS
            return None if is_declared or is_long else Tally()
        # Numbers and booleans need no tally until other values come, while each is still counted.
        if not batch.schema.is_stream:
            return None
        if (
            isinstance(term, Binned)
            and not term.intervals
            and column.notation == PLAIN_NUMBERS
            and column.strings
        ):
            values, counts = as_levels(term.values), term.counts.array
        elif (
            isinstance(term, Categorical)
            and term.counts.keys.rule.joins
            and term.value_types == NUMBERS
            and set(map(type, as_coded(column.cells).levels)) - {bool, type(None)}
        ):
            values, counts = term.counts.in_sorted_order()
        else:
            return None
        return Tally(
            Entry(
                values[i], self._classes.by_id[k], float(np.ceil(counts[i, k])), float(counts[i, k])
            )
            for i, k in np.argwhere(counts).tolist()
        )

    def _tally_of(self, column: BatchColumn, batch: Batch) -> Tally:
        """Return the tally of a column's values in this update alone."""
        codes, levels, _ = as_coded(column.cells)
        n_classes = batch.targets.n_classes
        values = [None, *levels]  # a missing value has the code -1, so every code moves up by 1
        cells = (codes.astype(np.int64) + 1) * n_classes + batch.targets.class_ids
        cells, weights, rows = sum_by_cell(cells, batch.targets.weights, batch.copies)
        value_ids, class_ids = np.divmod(cells, n_classes)
        found = zip(
            value_ids.tolist(), class_ids.tolist(), rows.tolist(), weights.tolist(), strict=True
        )
        return Tally(
            Entry(values[i], self._classes.by_id[k], n_rows, weight)
            for i, k, n_rows, weight in found
            if values[i] is not None
        )

    def recount(
        self, j: int, name: Scalar, tally: Tally, reading: Reading, settings: TableSettings
    ) -> None:
        """Count all of a column's values afresh, under a new reading."""
        if reading.kind is not None:
            # The tally is counted as a table of one column, with a weighted row for each entry.
            values, labels, _, weights = zip(*tally, strict=True)
            targets = Targets(
                self._classes.ids_of(labels), np.array(weights), len(self._classes), threads=1
            )
            table = Table((len(values), 1), lambda _: values, names=[name])
            batch = Batch(table, Schema(1, [name]), settings, owner="", targets=targets, known={})
            batch.column(0).settle(reading.notation or PLAIN_NUMBERS)
            (term,) = reading.kind.count([0], batch)
            notation = batch.column(0).notation
            reading = reading._replace(notation=None if notation == PLAIN_NUMBERS else notation)
            if not term.is_empty:
                self.terms[j] = term
        self.recounted[j] = reading

    def settled(self, schema: Schema) -> Schema:
        """Return the schema with the new readings in place of the old."""
        readings = {schema.name(j): reading for j, reading in self.recounted.items()}
        notations = {name: notation for name, (_, notation) in readings.items() if notation}
        identifiers = [name for name, reading in readings.items() if not reading.kind]
        return schema.settled(notations, identifiers, readings)


def _judged(
    name: Scalar, tally: Tally, is_ignored: bool, settings: TableSettings, schema: Schema
) -> Reading | None:
    """Return the reading that `fit` would give a tally's rows, or None to keep the old one."""
    values, labels, rows, _ = zip(*tally, strict=True)
    census = Census.of(
        factorize(values), factorize(labels), np.array(rows), settings.missing_rule.spellings
    )
    # Of the values that came before the model was saved, only their number is known.
    repeats = (
        tally.sketch and n_distinct(tally.without_values().sketch) < _MOST_DISTINCT * tally.n_seen
    )
    if is_ignored and census.n_rows < LEAST_IDENTIFIERS and not repeats:
        return None
    try:
        reading = judge(name, census, settings, schema, may_wait=True)
    except CellError:  # a kind of numbers was asked for, and these are too few
        return None
    if repeats and reading.kind is None:
        return Reading(Categorical if str in map(type, values) else Binned)
    return reading


def merge_streams(first: State, second: State) -> State:
    """Return the merged state, in which a column that is open in both is judged on all its rows."""
    settings = first.settings
    open_in_both = _open_columns(first) & _open_columns(second)
    shared = {name for name in open_in_both if settings.kind_of(name) is None}
    if not shared:
        return merge(first, second)
    total = merge(_without_readings(first, shared), _without_readings(second, shared))
    review = Review(total, total.classes, is_forgotten=False)
    for j, tally in total.tallies.items():
        name = total.schema.name(j)
        if name in shared:
            is_ignored = name in total.schema.identifiers
            if reading := _judged(name, tally, is_ignored, settings, total.schema):
                review.recount(j, name, tally, reading, settings)
    schema = review.settled(total.schema)
    terms = total.terms | review.terms
    tallies = {j: tally for j, tally in total.tallies.items() if tally.n_seen < MOST_ROWS}
    return State(settings, schema, total.classes, total.class_counts, terms, total.weights, tallies)


def _open_columns(state: State) -> set[Scalar]:
    """Return the names of the columns whose tallies have any values."""
    return {state.schema.name(j) for j, tally in state.tallies.items() if tally.counts}


def _without_readings(state: State, names: set[Scalar]) -> State:
    """Return a state without the terms and notations of some columns. It keeps their tallies."""
    terms = {
        key: term
        for key, term in state.terms.items()
        if state.schema.name_of_term(key) not in names
    }
    schema = state.schema.settled({}, names & state.schema.identifiers, names)
    return State(
        state.settings,
        schema,
        state.classes,
        state.class_counts,
        terms,
        state.weights,
        state.tallies,
    )


def _needs_judging(column: BatchColumn, batch: Batch, earlier: Tally, added: Tally) -> bool:
    """Return whether an update gives cause to judge a column again."""
    if not (earlier.n_seen and added.counts):
        return False
    n_new_values = len(added.counts.keys() - earlier.counts.keys())
    if is_due(earlier, added.n_seen, n_new_values, column.known):
        return True
    return n_new_values > 0 and _is_surprising(column, added, earlier, batch)


def _is_surprising(column: BatchColumn, added: Tally, earlier: Tally, batch: Batch) -> bool:
    """Return whether an update's new values speak against the way that its column is read."""
    term = column.known
    notation = column.notation
    if isinstance(term, Categorical):
        return term.is_undecided or bool(value_types_of(added.counts) & ~term.value_types)
    if not isinstance(term, NumberTerm):
        return term is None and column.name not in batch.schema.identifiers
    markers = batch.missing_rule.among_numbers
    if column.strings and (
        notation.others == REFUSED or notation.after(column.strings, markers) != notation
    ):
        return True
    parsed = (
        by_form_alone(notation).parse(value, markers)
        for value in added.counts.keys() - earlier.counts.keys()
    )
    new_forms = {form for form in parsed if isinstance(form, str)}.difference(term.form_names())
    if len(earlier.counts) <= FEW_VALUES or BARE in new_forms:
        return bool(new_forms)
    return _doubles(term.n_forms, term.n_forms + len(new_forms))


def _is_unchanged(reading: Reading, column: BatchColumn, is_ignored: bool) -> bool:
    """Return whether a column's counts are already those of this reading.

    A categorical column's never are, since more rows may show that spellings tell classes apart.
    """
    if reading.kind is None or is_ignored:
        return reading.kind is None and is_ignored
    if reading.kind is not type(column.known) or reading.kind is Categorical:
        return False
    new, old = reading.notation or PLAIN_NUMBERS, column.notation
    fields = ("measure", "form", "reads_bare", "decimal", "order", "years")
    return all(getattr(new, field) == getattr(old, field) for field in fields)

"""What scikit-learn's five classes share: X is a matrix of numbers, with one term for all of it."""

import copy
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from .._input.cells import CellError, in_column, shown
from .._input.columns import Numbers, as_numbers, from_objects, with_plain_levels
from .._input.faults import Checker
from .._input.frames import is_sparse_frame, sparse_entries
from .._input.labels import Classes, Labels, read_classes
from .._input.matrices import Columns, Matrix, dense_rows, is_sparse, summed
from .._input.missing import NO_MARKERS
from .._input.rows import Encoded, RowFormat
from .._input.schema import KeyRule, Schema
from .._input.table import Table, check_shape, read_table
from .._kernels.encode.factorize import are_numbers
from .._model.base import fitted
from .._model.counting import count_targets
from .._model.counts import TermError
from .._model.model import Model
from .._model.scoring import CompiledModel, score
from .._model.state import State
from .._model.terms import Context, Place, Tables, Term
from .._model.training import Backend, Examples, Purpose
from .._support.lazy import loaded
from .._support.typing import JointKey, Key, Scalar, Tree
from ..core._batch_counting import Targets
from ..core._dense import Dense, native
from ..core._kernels.common import WANT_CLASS
from ..core._limits import check_size
from ..core._sparse import Sparse, read_sparse
from ..core._types import Array, Floats
from .settings import MatrixSettings

# X for the scikit-learn classes, which take numbers only.


def _from_dicts(rows: Sequence[Mapping[Any, Any]], schema: Schema) -> Sparse:
    """Dicts from column to count, each row in the order of the columns."""
    starts, columns, cells = [0], [], []
    for row in rows:
        entries = {}
        for key, cell in row.items():
            j = schema.position(key)
            if j is not None:
                entries[j] = cell
            elif not (schema.named or (schema.grows and type(key) is int and key > 0)):
                raise ValueError(
                    f"a row has the key {shown(key)}, but the columns are 0 to {schema.size - 1}"
                )
        for j in sorted(entries):
            columns.append(j)
            cells.append(entries[j])
        starts.append(len(cells))

    def read(cells: list[Any]) -> Any:
        return as_numbers(with_plain_levels(from_objects(cells))).values if cells else np.empty(0)

    try:
        values = read(cells)
    except CellError:
        for j, cell in zip(columns, cells, strict=True):
            try:
                read([cell])
            except CellError as error:
                raise in_column(error, schema.name(j)) from None
        raise
    return Sparse(
        np.array(starts, np.int64), np.array(columns, np.int64), values, len(rows), schema.size
    )


def _as_array(rows: Sequence[Any]) -> Any:
    """Nested lists of numbers as an array; any others as they are, for a closer look."""
    if not rows or isinstance(rows[0], Mapping):
        return rows
    types = set(map(type, rows))  # an array would drop the mask or the names of any other row
    if types == {np.ndarray}:
        is_plain = all(row.dtype.kind in "biufc" for row in rows)
    else:
        is_plain = types <= {list, tuple} and all(map(are_numbers, rows))
    try:
        array = np.asarray(rows) if is_plain else None
    except ValueError:
        return rows
    return array if array is not None and array.dtype.kind in "biufc" else rows


def _schema_of(table: Table, counts: bool) -> Schema:
    check_shape(table.n_rows, table.n_columns)
    names = table.names or ()
    numbers = [name for name in names if type(name) is int and name >= 0]
    if table.dicts is not None and counts and len(numbers) == len(names):
        return Schema(max(numbers) + 1, grows=True)
    # As in scikit-learn, a frame's default numbering is no naming.
    named, grows = names != tuple(range(len(names))), counts and table.dicts is not None
    return Schema(table.n_columns, names if named else None, grows)


def _numbers_of(table: Table, i: int, key: Scalar) -> Numbers:
    try:
        return as_numbers(table.column(i))
    except CellError as error:
        raise in_column(error, key) from None


def _from_table(table: Table, schema: Schema, owner: str) -> Dense:
    places = schema.match(table, owner)
    if places is None and table.matrix is not None:
        return Matrix(table.matrix)
    columns: list[Numbers | None] = []
    for j, key in enumerate(schema.keys):
        i = j if places is None else places.get(j)
        columns.append(None if i is None else _numbers_of(table, i, key))
    return Columns(columns, table.n_rows)


def _from_sparse_frame(frame: Any, table: Table, schema: Schema, owner: str) -> Sparse:
    """As CSC. Some of its columns may be dense."""
    places, parts = schema.match(table, owner), []
    arrays = [series.array for _, series in frame.items()]
    for j, key in enumerate(schema.keys):
        i = j if places is None else places[j]
        if entries := sparse_entries(arrays[i]):
            parts.append(entries)
        else:
            values = Columns([_numbers_of(table, i, key)], table.n_rows).column(0)
            parts.append((values.nonzero()[0], values[values != 0]))
    rows, values = map(np.concatenate, zip(*parts, strict=True))
    starts = np.cumsum([0, *(len(part[0]) for part in parts)], dtype=np.int64)
    return Sparse(starts, rows.astype(np.int64), native(values), table.n_rows, schema.size, True)


def read_numbers(
    X: Any, keys: KeyRule | None, owner: str, counts: bool, training: bool = False
) -> tuple[Dense | Sparse, Schema]:
    """X in the order of the model's columns, or with a new schema if there are no `keys` yet.

    With `counts`, sparse X stays sparse, and a key that a dict lacks is 0.
    """
    schema = keys.schema if keys else None
    if counts and (isinstance(X, Sparse) or is_sparse(X)):
        sparse = X if isinstance(X, Sparse) else read_sparse(X)
        check_shape(sparse.n_rows, sparse.n_columns)
        schema = schema or Schema(sparse.n_columns)
        schema.check_width(sparse.n_columns, owner)
        return sparse, schema
    table = read_table(_as_array(X) if isinstance(X, list | tuple) else X, owner)
    fresh = schema is None
    schema = schema or _schema_of(table, counts)
    if counts and training and schema.grows and table.dicts is not None:
        takes_names = schema.named or all(type(x) is int and x >= 0 for x in table.names or ())
        schema = schema.extended(table.names or ()) if takes_names else schema
        check_size(schema.size, 1, f"{schema.size:,} columns", "use fewer columns")
        schema = schema.after(table.dicts) if schema.named else schema
        return _from_dicts(table.dicts, schema), schema
    if keys:
        keys.check_table(table)
    if counts and table.dicts is not None:
        new = [key for key in table.names or () if training and schema.position(key) is None]
        if new:
            raise ValueError(
                f"{owner} was not fitted on dicts, so its columns are fixed, and it cannot learn "
                f"the keys {shown(new)}; drop them, or fit it on dicts"
            )
        return _from_dicts(table.dicts, schema), schema
    if counts and is_sparse_frame(X):
        return _from_sparse_frame(X, table, schema, owner), schema
    dense = _from_table(table, schema, owner)
    if fresh and dense.dtype.char == "f":
        schema = Schema(schema.size, schema.keys if schema.named else None, is_float32=True)
    return dense, schema


# The term of a scikit-learn class: one for all its columns.

MATRIX = JointKey((), "matrix")
"""The key of that term."""
M = TypeVar("M", bound=MatrixSettings)


class MatrixBatch(NamedTuple, Generic[M]):
    """Rows of numbers with their targets. `known` is the model's term, if it has one yet."""

    data: Dense | Sparse
    targets: Targets
    checker: Checker
    settings: M
    known: Any


class MatrixTerm(Term[M, MatrixBatch[M]]):
    """A term of all the columns.

    Only a fit brings it classes, so they are in order when it is read.
    A term that is only a small change to a large one may hold just some `table_rows` of it.
    """

    table_rows: Array | None = None

    def named_in_error(self, key: Key, schema: Schema, error: TermError) -> str:
        return f"column {schema.name(error.table_row)!r}"

    def check_forget(self, taken: Self | None, rows_left: Floats) -> None:
        """Its totals are sums of values, which say nothing of the rows that are left."""

    @abstractmethod
    def estimate(self, context: Context[M], weight: float) -> Tables: ...

    def estimate_for(self, row: Sparse, context: Context[M]) -> tuple[Sparse, Array, Tables] | None:
        """A row narrowed to its own columns, those columns and their tables, if that is quicker."""
        return None

    @classmethod
    def arguments_from_sklearn(cls, model: Any, settings: M) -> dict[str, Any]:
        """Those that must differ from a scikit-learn model's, for its answers to be kept."""
        return {}

    @classmethod
    @abstractmethod
    def tree_from_sklearn(cls, model: Any, settings: M) -> Tree:
        """What `restore` takes, from the fitted attributes of scikit-learn's class."""


# The backend of scikit-learn's five classes: X is a matrix of numbers, with one term for all.


class CompiledMatrix(CompiledModel):
    """The compiled model of a scikit-learn class."""

    def encode(self, X: Any) -> Encoded:
        return Encoded(read_numbers(X, self.format.keys, self.owner, self.format.takes_counts)[0])

    def term_keys(self) -> Sequence[Key]:
        return range(self.format.schema.size)

    def term_names(self) -> Sequence[Any]:
        return self.format.schema.keys

    def given_values(self, X: Any, encoded: Floats) -> dict[int, Any]:
        return {j: float(encoded[j]) for j in np.flatnonzero(encoded).tolist()}


@dataclass(frozen=True)
class MatrixBackend(Backend[MatrixSettings]):
    """The backend of one of those classes, which has these types of settings and of term."""

    settings_type: type[MatrixSettings]
    term_type: type[MatrixTerm[Any]]
    admits_weightless_rows = True

    def check_arguments(self, arguments: Mapping[str, Any]) -> MatrixSettings:
        return self.settings_type.checked(arguments)

    def row_format(self, settings: MatrixSettings, schema: Schema | None) -> RowFormat:
        columns, counts = schema or Schema(0), settings.takes_counts
        return RowFormat(columns, NO_MARKERS, lambda name: False, False, counts, KeyRule(columns))

    def count(self, rows: Examples, settings: MatrixSettings, known: State | None) -> State:
        if rows.purpose is Purpose.FIRST_BATCH and rows.classes is None:
            raise ValueError(
                "classes must be passed on the first call to partial_fit. "
                f"{self.owner} needs that call, or fit, before learn_one."
            )
        settings.warn_if_overridden()
        keys, owner = _key_rule(known) if known else None, self.owner
        data, schema = read_numbers(rows.X, keys, owner, settings.takes_counts, training=True)
        labels, weights = rows.read_targets(data.n_rows, owner)
        classes = known.classes if known else None
        if classes and rows.purpose is Purpose.PART_OF_A_FIT:
            classes = classes.extended(Classes(labels.found, labels.dtype))
        classes = _admit(labels, classes, rows.classes, owner)
        settings.check_columns(schema)
        targets, class_counts = count_targets(labels, weights, classes, rows.threads)
        checker = Checker(owner, schema.name, settings.refused)
        batch = MatrixBatch(data, targets, checker, settings, known and known.terms[MATRIX])
        try:
            (term,) = self.term_type.count([MATRIX], batch)
        except TermError as error:
            raise error.named(schema.name(error.table_row)) from None
        return State(settings, schema, classes, class_counts, {MATRIX: term})

    def compile(self, state: State) -> CompiledMatrix:
        settings, tables = state.settings, state.terms[MATRIX].estimate(state.context(), 1.0)
        row_format = self.row_format(settings, state.schema)._replace(keys=_key_rule(state))
        return CompiledMatrix(
            self.owner, state.classes, row_format, tables, settings.refused, settings.threshold
        )

    def score_uncompiled(self, state: State, row: Any, want: int) -> Any:
        """Through a compiled model of just the columns that the row has."""
        settings, labels = state.settings, state.classes.labels
        if not settings.takes_counts:
            return None
        row_format = self.row_format(settings, state.schema)
        X = row_format.as_batch(row)
        with row_format.locating(X):
            data, _ = read_numbers(X, _key_rule(state), self.owner, True)
        if not isinstance(data, Sparse):
            return None
        narrowed = state.terms[MATRIX].estimate_for(data, state.context())
        if narrowed is None:
            return None
        entries, columns, tables = narrowed
        schema = Schema(len(columns), list(map(state.schema.name, columns.tolist())))
        row_format = row_format._replace(schema=schema)
        model = CompiledMatrix(self.owner, state.classes, row_format, tables, settings.refused)
        raw = score(model, Encoded(entries), want, 1)[0]
        return labels[raw] if want == WANT_CLASS else dict(zip(labels, raw.tolist(), strict=True))

    def dump_terms(self, state: State) -> Tree:
        schema = state.schema
        columns = list(schema.keys) if schema.named else schema.size
        return {"columns": columns, "statistic": state.terms[MATRIX].dump()}

    def restore_terms(self, tree: Tree, empty: State) -> State:
        place = Place(MATRIX, empty.settings, empty.schema, len(empty.classes), {})
        return empty.with_terms({MATRIX: self.term_type.restore(tree["statistic"], place)}, {})


def _key_rule(state: State) -> KeyRule:
    schema = state.schema
    required = schema.keys if schema.named and not state.settings.takes_counts else ()
    return KeyRule.of(schema, required, state.class_counts.totals.sum())


def _admit(labels: Labels, known: Classes | None, declared: Any, owner: str) -> Classes:
    """The model's classes, which its first batch or `declared` fixes."""
    admitted = known or Classes(labels.found, labels.dtype)
    if declared is not None:
        given, repeats = read_classes(declared, owner)
        if known and (repeats or given.labels != known.labels):
            raise ValueError(
                f"`classes={shown(declared)}` is not the same as on last call to partial_fit, "
                f"was: {shown(list(known.labels))}"
            )
        admitted = known or given
    strangers = [label for label in labels.found if label not in admitted]
    if strangers:
        raise ValueError(
            f"The target label(s) {shown(strangers)} in y do not exist in the initial classes "
            f"{shown(list(admitted.labels))}; NaiveBayes takes new classes at any time"
        )
    return admitted


# What those five classes share, beyond `Model`.

_OURS_ALONE = ("metadata_", "terms_")


class SklearnModel(Model):
    """A model that stands for scikit-learn's class of the same name."""

    _backend: ClassVar[MatrixBackend]

    def to_sklearn(self) -> Any:
        from sklearn import naive_bayes

        with self._lock():
            arguments = self._fitted().settings.arguments()
            given = {
                key: np.array(x) if isinstance(x, tuple) else x for key, x in arguments.items()
            }
            theirs = getattr(naive_bayes, self._builtin.__name__)(**given)
            for name in dir(self._builtin):
                if isinstance(getattr(self._builtin, name), fitted) and name not in _OURS_ALONE:
                    value = getattr(self, name, None)
                    if value is not None:
                        setattr(theirs, name, copy.deepcopy(value))  # which can be written to
        return theirs

    to_sklearn.__doc__ = Model.to_sklearn.__doc__

    def _as_validated(self, X: Any) -> Any:
        """As scikit-learn hands it on: an array or CSR, with the columns in order."""
        compiled = self._compiled()
        with compiled.format.locating(X):
            data = compiled.encode(X).values
        if not isinstance(data, Sparse):
            values = data.rows(slice(0, data.n_rows))
            return values if compiled.threshold is None else (values > [compiled.threshold]) * 1.0
        data.check_indices()
        rows, csr_matrix = summed(data).by_rows(), loaded("scipy.sparse", "csr_matrix")
        if compiled.threshold is not None:
            rows = rows._replace(values=(rows.values > [compiled.threshold]) * 1.0)
        if csr_matrix is None:  # X was dicts
            return dense_rows(rows, slice(0, rows.n_rows))
        return csr_matrix((rows.values, rows.indices, rows.starts), (rows.n_rows, rows.n_columns))

"""The base classes of the five models that stand in for scikit-learn's.

Their X is a matrix of numbers, and one term covers all its columns. This module has the reader of
such an X, and the base classes of the terms, the backend and the models.
"""

import copy
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from .._input.cells import CellError, in_column, shown, warn
from .._input.columns import Numbers, as_numbers, from_objects, with_plain_levels
from .._input.faults import Checker
from .._input.frames import is_sparse_frame, sparse_entries
from .._input.labels import Classes, Labels, read_classes
from .._input.matrices import Columns, Matrix, by_rows, dense_rows, is_sparse, read_sparse, summed
from .._input.missing import NO_MARKERS
from .._input.rows import Encoded, RowFormat
from .._input.schema import KeyRule, Schema
from .._input.table import Table, check_shape, read_table
from .._kernels.encode.factorize import are_numbers
from .._kernels.model import RowModel
from .._model.base import fitted
from .._model.counting import count_targets
from .._model.counts import TermError
from .._model.model import Model
from .._model.scoring import CompiledModel
from .._model.state import State
from .._model.terms import Context, Tables, Term, TermLocation
from .._model.training import Backend, Examples, Purpose, reader_of_row_model
from .._support.lazy import loaded
from .._support.typing import JointKey, Key, Scalar, Tree
from ..core._batch_counting import Targets
from ..core._dense import Dense, native
from ..core._limits import check_size
from ..core._sparse import Sparse
from ..core._types import Array, Floats
from .settings import MatrixSettings

M = TypeVar("M", bound=MatrixSettings)

MATRIX = JointKey((), "matrix")
"""The key of a model's only term."""
_NOT_IN_SKLEARN = ("metadata_", "terms_")
"""The fitted attributes that scikit-learn's classes lack."""


# Reading X.


def _from_dicts(rows: Sequence[Mapping[Any, Any]], schema: Schema) -> Sparse:
    """Return dicts from column to count as CSR, with each row's entries in column order."""
    starts = [0]
    columns, cells = [], []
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

    def read(cells: list[Any]) -> Array:
        return as_numbers(with_plain_levels(from_objects(cells))).values if cells else np.empty(0)

    try:
        values = read(cells)
    except CellError:
        # Read the cells again one by one, so that the error can name its column.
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
    """Return nested lists of numbers as an array, and any other rows as they are."""
    if not rows or isinstance(rows[0], Mapping):
        return rows
    # The types must match exactly: an array would drop the mask or the names of any other row.
    types = set(map(type, rows))
    if types == {np.ndarray}:
        is_plain = all(row.dtype.kind in "biufc" for row in rows)
    else:
        is_plain = types <= {list, tuple} and all(map(are_numbers, rows))
    try:
        array = np.asarray(rows) if is_plain else None
    except ValueError:  # the rows differ in length
        return rows
    return array if array is not None and array.dtype.kind in "biufc" else rows


def _schema_of(table: Table, takes_counts: bool) -> Schema:
    """Return the schema of a new model that is fitted on this table."""
    check_shape(table.n_rows, table.n_columns)
    names = table.names or ()
    grows = takes_counts and table.dicts is not None
    positions = [name for name in names if type(name) is int and name >= 0]
    if grows and len(positions) == len(names):
        return Schema(max(positions) + 1, grows=True)
    # As in scikit-learn, a frame's default numbering does not count as names.
    is_named = names != tuple(range(len(names)))
    return Schema(table.n_columns, names if is_named else None, grows)


def _numbers_of(table: Table, i: int, key: Scalar) -> Numbers:
    """Return the table's column i as numbers. An error calls the column `key`."""
    try:
        return as_numbers(table.column(i))
    except CellError as error:
        raise in_column(error, key) from None


def _from_table(table: Table, schema: Schema, owner: str) -> Dense:
    """Return a table's numbers, with its columns in the order of the schema."""
    positions = schema.match(table, owner)
    if positions is None and table.matrix is not None:
        return Matrix(table.matrix)
    columns: list[Numbers | None] = []
    for j, key in enumerate(schema.keys):
        i = j if positions is None else positions.get(j)
        columns.append(None if i is None else _numbers_of(table, i, key))
    return Columns(columns, table.n_rows)


def _from_sparse_frame(frame: Any, table: Table, schema: Schema, owner: str) -> Sparse:
    """Return a pandas frame with sparse columns as CSC. Some of its columns may be dense."""
    positions = schema.match(table, owner)
    parts = []  # for each column, the rows and the values of its entries
    arrays = [series.array for _, series in frame.items()]
    for j, key in enumerate(schema.keys):
        i = j if positions is None else positions[j]
        if entries := sparse_entries(arrays[i]):
            parts.append(entries)
        else:
            values = Columns([_numbers_of(table, i, key)], table.n_rows).column(0)
            parts.append((values.nonzero()[0], values[values != 0]))
    rows, values = map(np.concatenate, zip(*parts, strict=True))
    starts = np.cumsum([0, *(len(part[0]) for part in parts)], dtype=np.int64)
    return Sparse(starts, rows.astype(np.int64), native(values), table.n_rows, schema.size, True)


def read_numbers(
    X: Any, keys: KeyRule | None, owner: str, takes_counts: bool, training: bool = False
) -> tuple[Dense | Sparse, Schema]:
    """Return X with its columns in the model's order, and the schema of those columns.

    `keys` is None for a model that is not fitted yet, which gets a new schema. If the model
    `takes_counts`, sparse X stays sparse, and a key that a dict lacks is 0. In `training`, such a
    model gains a column for each new key, provided that it was first fitted on dicts.
    """
    schema = keys.schema if keys else None
    if takes_counts and (isinstance(X, Sparse) or is_sparse(X)):
        sparse = X if isinstance(X, Sparse) else read_sparse(X)
        check_shape(sparse.n_rows, sparse.n_columns)
        schema = schema or Schema(sparse.n_columns)
        schema.check_width(sparse.n_columns, owner)
        return sparse, schema
    table = read_table(_as_array(X) if isinstance(X, list | tuple) else X, owner)
    schema = schema or _schema_of(table, takes_counts)
    if takes_counts and training and schema.grows and table.dicts is not None:
        # Numbered columns can only grow by more numbers. `_from_dicts` refuses any other key.
        if schema.named or all(type(key) is int and key >= 0 for key in table.names or ()):
            schema = schema.extended(table.names or ())
        check_size(schema.size, 1, f"{schema.size:,} columns", "use fewer columns")
        schema = schema.after(table.dicts) if schema.named else schema
        return _from_dicts(table.dicts, schema), schema
    if keys:
        keys.check_table(table)
    if takes_counts and table.dicts is not None:
        new = [key for key in table.names or () if training and schema.position(key) is None]
        if new:
            raise ValueError(
                f"{owner} was not fitted on dicts, so its columns are fixed, and it cannot learn "
                f"the keys {shown(new)}; drop them, or fit it on dicts"
            )
        return _from_dicts(table.dicts, schema), schema
    if takes_counts and is_sparse_frame(X):
        return _from_sparse_frame(X, table, schema, owner), schema
    dense = _from_table(table, schema, owner)
    if not keys and dense.dtype.char == "f":  # a new model remembers that its X was float32
        schema = Schema(schema.size, schema.keys if schema.named else None, is_float32=True)
    return dense, schema


# The term, the backend and the model.


class MatrixBatch(NamedTuple, Generic[M]):
    """Rows of numbers to count, with their targets. `known` is the model's term, if it has one."""

    data: Dense | Sparse
    targets: Targets
    checker: Checker
    settings: M
    known: Any


class MatrixTerm(Term[M, MatrixBatch[M]]):
    """A term that covers all the columns of X.

    Only a fit gives it classes, so they are always in sorted order when it is read. A term that is
    a small change to a large one may hold only some rows of the large one's table. Then
    `table_rows` lists those.
    """

    table_rows: Array | None = None

    def named_in_error(self, key: Key, schema: Schema, error: TermError) -> str:
        return f"column {schema.name(error.table_row)!r}"

    def check_forget(self, taken: Self | None, rows_left: Floats) -> None:
        """Check nothing: the totals are sums of values, which do not tell how many rows remain."""

    @abstractmethod
    def estimate(self, context: Context[M], weight: float) -> Tables: ...

    @abstractmethod
    def row_model(self, settings: M) -> RowModel:
        """Return the row model of a state that has this term."""

    @classmethod
    def arguments_from_sklearn(cls, model: Any, settings: M) -> dict[str, Any]:
        """Return the arguments that must differ from a scikit-learn model's to keep its answers."""
        return {}

    @classmethod
    @abstractmethod
    def tree_from_sklearn(cls, model: Any, settings: M) -> Tree:
        """Return the tree that `restore` takes, from a scikit-learn model's fitted attributes."""


class CompiledMatrix(CompiledModel):
    """The compiled model of a scikit-learn class."""

    def encode(self, X: Any) -> Encoded:
        return Encoded(read_numbers(X, self.format.keys, self.owner, self.format.takes_counts)[0])


@dataclass(eq=False, repr=False)
class MatrixBackend(Backend[MatrixSettings]):
    """The backend of a scikit-learn class, given the types of its settings and of its term."""

    settings_type: type[MatrixSettings]
    term_type: type[MatrixTerm[Any]]
    admits_weightless_rows = True

    def check_arguments(self, arguments: Mapping[str, Any]) -> MatrixSettings:
        return self.settings_type.checked(arguments)

    def row_format(self, settings: MatrixSettings, schema: Schema | None) -> RowFormat:
        schema = schema or Schema(0)
        return RowFormat(
            schema, NO_MARKERS, lambda name: False, False, settings.takes_counts, KeyRule(schema)
        )

    def count(self, rows: Examples, settings: MatrixSettings, known: State | None) -> State:
        if rows.purpose is Purpose.FIRST_BATCH and rows.classes is None:
            raise ValueError(
                "classes must be passed on the first call to partial_fit. "
                f"{self.owner} needs that call, or fit, before learn_one."
            )
        if settings.is_overridden:
            warn(
                "alpha too small will result in numeric errors, setting alpha = 1.0e-10. "
                "Use `force_alpha=True` to keep alpha unchanged."
            )
        keys = _key_rule(known) if known else None
        data, schema = read_numbers(rows.X, keys, self.owner, settings.takes_counts, training=True)
        labels, weights = rows.read_targets(data.n_rows, self.owner)
        classes = known.classes if known else None
        if classes and rows.purpose is Purpose.PART_OF_A_FIT:
            classes = classes.extended(Classes(labels.found, labels.dtype))
        classes = _checked_classes(labels, classes, rows.classes, self.owner)
        settings.check_columns(schema)
        targets, class_counts = count_targets(labels, weights, classes, rows.threads)
        checker = Checker(self.owner, schema.name, settings.refused)
        batch = MatrixBatch(data, targets, checker, settings, known and known.terms[MATRIX])
        try:
            (term,) = self.term_type.count([MATRIX], batch)
        except TermError as error:
            raise error.named(schema.name(error.table_row)) from None
        return State(settings, schema, classes, class_counts, {MATRIX: term})

    def compile(self, state: State) -> CompiledMatrix:
        settings = state.settings
        tables = state.terms[MATRIX].estimate(state.context(), 1.0)
        row_format = self.row_format(settings, state.schema)._replace(keys=_key_rule(state))
        return CompiledMatrix(
            self.owner, state.classes, row_format, tables, settings.refused, settings.threshold
        )

    def row_model(self, state: State) -> RowModel:
        settings = state.settings
        model = RowModel() if settings.is_overridden else state.terms[MATRIX].row_model(settings)
        reader = reader_of_row_model(state, self.row_format(settings, state.schema), _key_rule)
        return model.prepare(state, reader, self.compile_scorer, settings.can_score_by_rows)

    def dump_terms(self, state: State) -> Tree:
        schema = state.schema
        columns = list(schema.keys) if schema.named else schema.size
        return {"columns": columns, "statistic": state.terms[MATRIX].dump()}

    def restore_terms(self, tree: Tree, empty: State) -> State:
        location = TermLocation(MATRIX, empty.settings, empty.schema, len(empty.classes), {})
        return empty.with_terms({MATRIX: self.term_type.restore(tree["statistic"], location)}, {})


def _key_rule(state: State) -> KeyRule:
    """Return the rule for a dict's keys. Named columns are required, unless they hold counts."""
    schema = state.schema
    required = schema.keys if schema.named and not state.settings.takes_counts else ()
    return KeyRule.of(schema, required, state.class_counts.totals.sum())


def _checked_classes(labels: Labels, known: Classes | None, declared: Any, owner: str) -> Classes:
    """Return the model's classes, and refuse any label that is not among them.

    They are fixed by the first call: by its `declared` classes, or else by the labels in its batch.
    """
    admitted = known or Classes(labels.found, labels.dtype)
    if declared is not None:
        given, repeats = read_classes(declared, owner)
        if known and (repeats or given.labels != known.labels):
            raise ValueError(
                f"`classes={shown(declared)}` is not the same as on last call to partial_fit, "
                f"was: {shown(list(known.labels))}"
            )
        admitted = known or given
    if unknown := [label for label in labels.found if label not in admitted]:
        raise ValueError(
            f"The target label(s) {shown(unknown)} in y do not exist in the initial classes "
            f"{shown(list(admitted.labels))}; NaiveBayes takes new classes at any time"
        )
    return admitted


class SklearnModel(Model):
    """A model that stands for scikit-learn's class of the same name."""

    _backend: ClassVar[MatrixBackend]

    def to_sklearn(self) -> Any:
        from sklearn import naive_bayes

        with self._lock():
            arguments = {
                name: np.array(value) if isinstance(value, tuple) else value
                for name, value in self._fitted().settings.arguments().items()
            }
            converted = getattr(naive_bayes, self._builtin.__name__)(**arguments)
            for name in dir(self._builtin):
                if isinstance(getattr(self._builtin, name), fitted) and name not in _NOT_IN_SKLEARN:
                    value = getattr(self, name, None)
                    if value is not None:
                        # scikit-learn updates its arrays in place, so it needs writable copies.
                        setattr(converted, name, copy.deepcopy(value))
        return converted

    to_sklearn.__doc__ = Model.to_sklearn.__doc__

    def _as_validated(self, X: Any) -> Any:
        """Return X as scikit-learn's validation would: an array or CSR, its columns in order."""
        compiled = self._compiled()
        with compiled.format.locating(X):
            data = compiled.encode(X).values
        if not isinstance(data, Sparse):
            values = data.rows(slice(0, data.n_rows))
            return values if compiled.threshold is None else (values > [compiled.threshold]) * 1.0
        data.check_indices()
        rows = by_rows(summed(data))
        if compiled.threshold is not None:
            rows = rows._replace(values=(rows.values > [compiled.threshold]) * 1.0)
        csr_matrix = loaded("scipy.sparse", "csr_matrix")
        if csr_matrix is None:  # SciPy has not been imported, so X was dicts
            return dense_rows(rows, slice(0, rows.n_rows))
        return csr_matrix((rows.values, rows.indices, rows.starts), (rows.n_rows, rows.n_columns))

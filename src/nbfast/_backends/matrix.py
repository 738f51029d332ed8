"""The backend of scikit-learn's five classes: X is a matrix of numbers, with one term for all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._encoding.missing import NO_MARKERS
from .._encoding.rows import Encoded, RowFormat
from .._input.cells import shown
from .._input.faults import Checker
from .._input.labels import Classes, Labels, read_classes
from .._input.numbers import read_numbers
from .._input.schema import KeyRule, Schema
from .._scoring.batch import score
from .._scoring.compiled import CompiledModel
from .._settings.sklearn import MatrixSettings
from .._state.state import State
from .._statistics.counting import count_targets
from .._statistics.errors import TermError
from .._support.typing import Key, Tree
from .._terms.base import Place
from .._terms.matrix import MATRIX, MatrixBatch, MatrixTerm
from ..core._kernels.common import WANT_CLASS
from ..core._sparse import Sparse
from ..core._types import Floats
from .base import Backend, Examples, Purpose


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

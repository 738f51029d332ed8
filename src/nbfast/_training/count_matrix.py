"""Counts a batch for a stand-in: all its columns into one term."""

from typing import TYPE_CHECKING, Any

from .._input.cells import shown
from .._input.faults import Checker
from .._input.labels import Classes, Labels, read_classes
from .._input.numbers import read_numbers
from .._statistics.counting import Targets, count_targets
from .._statistics.refusals import Refusal
from .._terms.base import ALL_COLUMNS, RowTerm
from .examples import Examples
from .state import State

if TYPE_CHECKING:
    from .._settings.stand_ins import StandInSettings


def count_matrix(
    given: Examples, settings: "StandInSettings", row_term: type[RowTerm], known: State | None
) -> tuple[State, Targets]:
    settings.warn_if_overridden()
    keys, owner = known.key_rule() if known else None, given.owner
    data, schema = read_numbers(given.X, keys, owner, settings.takes_counts, training=True)
    labels, weights = given.read_targets(data.n_rows)
    classes = _admit(labels, known.classes if known else None, given.classes, owner)
    settings.check_columns(schema)
    targets, class_counts = count_targets(labels, weights, classes, given.threads)
    checker = Checker(owner, schema.name, settings.refused)
    old = known.terms[ALL_COLUMNS] if known else None
    try:
        term = row_term.count(data, targets, checker, settings, old)
    except Refusal as refusal:
        raise refusal.named(schema.name(refusal.line)) from None
    return State(settings, schema, classes, class_counts, {ALL_COLUMNS: term}), targets


def _admit(labels: Labels, known: Classes | None, declared: Any, owner: str) -> Classes:
    """A stand-in's classes, which its first batch or `declared` fixes."""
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

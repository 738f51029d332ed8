"""The backend of NaiveBayes: X is any table, with a term for each column and perhaps joint ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._input.cells import shown
from .._input.labels import Classes, check_same_order, class_names
from .._input.notation import Notation
from .._input.schema import Schema
from .._kernels.model import RowModel
from .._model.counts import expect, restore_counts
from .._model.scoring import CompiledModel
from .._model.state import State
from .._model.terms import TermLocation
from .._model.training import Backend, Examples, Purpose
from .._support.typing import JointKey, Key, Scalar, Tree, column_keys_of
from . import counting, scoring
from .binned import Binned
from .counted_rows import CountedRows
from .kinds import KINDS, joint_kinds
from .row_model import row_model
from .settings import TableSettings
from .streams import Tally, merge_streams, restore_tally, saved_tallies
from .terms import ColumnTerm, NumberTerm, TableLocation, TableTerm


class TableBackend(Backend[TableSettings]):
    """The backend of NaiveBayes. Its longer methods are in `counting.py` and `scoring.py`."""

    scales_shares = True
    row_format = staticmethod(counting.row_format)
    check_pairing = staticmethod(check_same_order)

    def check_arguments(self, arguments: Mapping[str, Any]) -> TableSettings:
        # An error lists the kinds in this order: the default one, and then the rest by name.
        kinds = sorted(KINDS, key=lambda kind: (kind != "categorical", kind))
        return TableSettings.checked(arguments, kinds)

    def count(self, rows: Examples, settings: TableSettings, known: State | None) -> State:
        return counting.count_table(rows, settings, known, self.owner)[0]

    def needs_sample(self, settings: TableSettings, may_have_strings: bool) -> bool:
        kind = KINDS.get(settings.kinds) if isinstance(settings.kinds, str) else None
        if kind is None or kind is Binned or settings.fits_weights:
            return True
        return may_have_strings and issubclass(kind, NumberTerm)  # whose notation must be found

    def freeze(self, rows: Examples, settings: TableSettings) -> tuple[State, CountedRows | None]:
        if settings.fits_weights:
            from .._joint.weights import minimiser

            minimiser(settings)  # fail before the counting, if SciPy is missing
        state, batch = counting.count_table(rows, settings, None, self.owner)
        if state.schema.identifiers and not (state.terms or rows.purpose is Purpose.FIRST_BATCH):
            names = shown(sorted(state.schema.identifiers, key=state.schema.keys.index))
            raise ValueError(
                f"no column is left to learn from, since most rows have a value of their own in "
                f"{names}, as in an identifier; say how to read them with kinds, such as 'ngrams', "
                "'categorical' or 'binned'"
            )
        if not settings.fits_weights:
            return state, None
        state.check()
        importance = batch.targets.row_weights()
        if rows.stands_for is not None:
            # A sampled row stands for many in the counts, but only its own weight is left out.
            batch.targets = batch.targets._replace(weights=batch.unscaled_weights)
            importance = importance / rows.stands_for.mean()
        batch.schema = state.schema
        counted = CountedRows(batch.against(state.terms), importance, state.context())
        if rows.purpose is Purpose.FIRST_BATCH:
            _check_fair_sample(counted)
        counted = counted.with_repeats()
        for kind in joint_kinds(settings):
            chosen: dict[Any, TableTerm] = dict(kind.choose(counted))
            chosen |= counting.count_joint_terms(chosen, batch.against(state.terms | chosen))
            state = state.with_terms(state.terms | chosen, {})
        return state, counted

    def fit_weights(self, state: State, of_sample: State, rows: CountedRows) -> State:
        from .._joint.weights import fit_term_weights

        counted = rows.against(state.terms)
        if state is not of_sample:  # it may have classes that the sample lacks
            class_ids = state.classes.ids_of(of_sample.classes.by_id)
            n_classes = len(state.classes)
            counted.batch.targets = counted.targets._replace(
                class_ids=class_ids[counted.targets.class_ids], n_classes=n_classes
            )
            copies = state.copies
            if copies is not None:
                distinct_rows, old_ids = np.divmod(copies.cells, len(class_ids))
                copies = copies._replace(cells=distinct_rows * n_classes + class_ids[old_ids])
            counted = CountedRows(counted.batch, counted.given_importance, state.context())
            counted = counted.with_repeats(copies)
        return state.with_terms(*fit_term_weights(counted))

    def merge(self, first: State, second: State, has_declared_labels: bool = False) -> State:
        # A class that the two spell differently is first given one name.
        labels = second.classes.by_id
        listed = {*labels, *(first.classes.by_id if has_declared_labels else ())}
        new = {label: 1.0 for label in labels if label not in first.classes}
        names = class_names(new, first.classes, listed)
        names = {old: name for old, name in names.items() if name not in second.classes}
        if names and len(set(names.values())) == len(names):
            second = second.copy()
            second.classes = second.classes.renamed(names)
            for j, tally in second.tallies.items():
                entries = (
                    entry._replace(label=names.get(entry.label, entry.label)) for entry in tally
                )
                second.tallies[j] = Tally(entries, tally.n_seen, tally.sketch)
        return merge_streams(first, second)

    def known_labels(self, labels: Sequence[Scalar], classes: Classes) -> Sequence[Scalar]:
        return list(map(classes.known_as, labels))

    def check_change(self, state: State, settings: TableSettings) -> None:
        for name in ("pairs", "ferns"):
            if getattr(settings, name) != getattr(state.settings, name):
                raise ValueError(
                    f"{name} are learnt from all the rows at once; to change them, call fit"
                )
        if settings.fits_weights and not state.settings.fits_weights:
            raise ValueError("feature_weights='fit' learns from all the rows at once; call fit")
        settings.check_names(state.schema)

    def compile(self, state: State) -> CompiledModel:
        return scoring.compile_table(state, self.owner)

    def row_model(self, state: State) -> RowModel:
        return row_model(state, self.compile_scorer)

    def dump_terms(self, state: State) -> Tree:
        schema = state.schema
        with_notation = sorted(j for j in map(schema.position, schema.notations) if j is not None)
        statistic: Tree = {
            "columns": [{"column": j, **term.dump()} for j, term in state.columns().items()],
            "weights": [[j, state.weights[j]] for j in column_keys_of(state.weights)],
            "pairs": [],
        }
        for key in state.joint_keys:
            term = state.terms[key]
            name = {"name": key.name} if key.name else {}
            item = {"columns": list(key.columns), **name, "weight": state.weights[key]}
            statistic.setdefault(term.saved_as, []).append(item | term.dump())
        statistic |= {
            "identifiers": sorted(schema.position(name) or 0 for name in schema.identifiers),
            "notations": [
                {"column": j, **_saved_notation(state, j)._asdict()} for j in with_notation
            ],
            "stream": schema.is_stream,
            "shares": schema.shares,
            "tallies": [
                {"column": j, **tally.dump(state.classes)}
                for j, tally in saved_tallies(state).items()
            ],
        }
        # Something of each column's is in the file, so its size bounds what loading allocates.
        return {"columns": list(state.schema.keys), "statistic": statistic}

    def restore_terms(self, tree: Tree, empty: State) -> State:
        expect(type(tree["columns"]) is list, "the columns are not listed")
        # Each known entry is taken out in turn, so that only the lists of joint terms remain.
        unread = dict(tree["statistic"])
        empty.schema = _restore_readings(
            unread.pop("notations"), unread.pop("identifiers"), empty.schema
        )
        empty.schema.is_stream = unread.pop("stream")
        tallies = unread.pop("tallies")
        expect(type(empty.schema.is_stream) is bool, "a flag is not a boolean")
        shares = empty.schema.shares = unread.pop("shares")
        if shares is not None:
            are_valid = [type(share) is float and 0 < share < 1e300 for share in shares]
            expect(are_valid == [True, True], "its shares are not valid")

        terms: dict[Key, Any] = {}
        location = TermLocation(0, empty.settings, empty.schema, len(empty.classes), terms)
        weights: dict[Key, float] = dict(unread.pop("weights"))
        for item in unread.pop("columns"):
            terms[item["column"]] = _restore_column(item, location._replace(key=item["column"]))
        expect(all(type(j) is int and j in terms for j in weights), "a feature weight is astray")

        asked_for = {kind.saved_as: kind for kind in joint_kinds(empty.settings)}
        for name, items in unread.items():
            for item in items:
                expect(name in asked_for, f"it has {name} that its settings do not ask for")
                key = JointKey(tuple(item["columns"]), item.get("name", ""))
                expect(
                    all(type(j) is int and j in terms for j in key.columns), "a column is astray"
                )
                expect(
                    type(key.name) is str and key not in terms, f"one of its {name} stands twice"
                )
                terms[key] = asked_for[name].restore(item, location._replace(key=key))
                weights[key] = item["weight"]
        for weight in weights.values():
            expect(type(weight) is float and 0 <= weight <= 1e100, "a feature weight is not valid")

        state = empty.with_terms(terms, weights)
        for item in tallies:
            j = item["column"]
            is_column = type(j) is int and 0 <= j < state.schema.size
            expect(is_column and not state.settings.fits_weights, "a tally is astray")
            state.tallies[j] = restore_tally(item, state.classes)
        return state


def _saved_notation(state: State, j: int) -> Notation:
    """Return a column's notation without the spellings of forms that have been forgotten."""
    notation = state.schema.notation(j)
    term = state.terms.get(j)
    kept = {None, *(term.form_names() if isinstance(term, NumberTerm) else ())}
    parse_one = state.settings.missing_rule.parse_one
    return notation._replace(
        spellings=tuple(text for text in notation.spellings if parse_one(text, notation) in kept)
    )


def _restore_readings(notations: list[Tree], identifiers: list[int], schema: Schema) -> Schema:
    """Return the schema with a file's notations and identifiers, once they are checked."""
    positions = [*identifiers, *(item["column"] for item in notations)]
    expect(all(type(j) is int and 0 <= j < schema.size for j in positions), "a column is astray")
    by_name = {schema.name(item.pop("column")): Notation(**item) for item in notations}
    expect(all(notation.is_valid() for notation in by_name.values()), "a notation is not valid")
    return schema.settled(by_name, list(map(schema.name, identifiers)))


def _restore_column(item: Tree, location: TableLocation) -> ColumnTerm:
    """Return the term of one column of a file, once it is checked against the settings."""
    j = location.key
    kind = {name: kind for kind in KINDS.values() for name in kind.saved_as}[item["type"]]
    is_new = type(j) is int and 0 <= j < location.schema.size and j not in location.terms
    expect(is_new, "a column is astray")
    expect(
        location.settings.kind_of(location.name) in (None, kind.kind), "a column has another kind"
    )
    expect(
        not location.settings.ignores(location.schema, location.name),
        "an ignored column has counts",
    )
    expect(
        issubclass(kind, NumberTerm) or location.name not in location.schema.notations,
        "a notation is astray",
    )
    term = kind.restore(item, location)
    if isinstance(term, NumberTerm):
        term.restore_forms(item, location)
    if item["unlisted"] is not None:
        term.unlisted = restore_counts(item["unlisted"], 1, location.n_classes)
    return term


def _check_fair_sample(rows: CountedRows) -> None:
    """Refuse a first batch that is too poor to fix weights and joint terms for all that follow."""
    from .._joint.weights import LEAST_ROWS_FOR_WEIGHTS

    totals = rows.context.class_counts
    n_rows = (
        totals.sum() if rows.weights_are_copies else np.count_nonzero(rows.targets.row_weights())
    )
    if n_rows < LEAST_ROWS_FOR_WEIGHTS or np.count_nonzero(totals) < 2:
        fault = (
            f"fewer than {LEAST_ROWS_FOR_WEIGHTS} rows"
            if n_rows < LEAST_ROWS_FOR_WEIGHTS
            else "only one class"
        )
        raise ValueError(
            f"{rows.batch.settings.fitted_argument} learns from the first batch alone, and this "
            f"one has {fault}; call fit on a fair sample of the rows first, and update that model"
        )

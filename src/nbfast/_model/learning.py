"""The methods that train a model, or make another from it."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np

from .._input.cells import class_name, shown
from .._input.frames import library_of
from .._input.labels import Classes
from .._kernels.model import RowModel
from .._support.typing import Scalar
from . import checks
from .base import ModelCore
from .state import State
from .training import Purpose

_FEW_ROWS = 32  # An update of up to so many is quicker row by row than as a batch.
_FEW_CELLS = 2048  # The same holds for so many cells of an array.


def _as_short_list(labels: Any, most: int) -> list[Any] | None:
    """Return at most so many labels as a list, or None if they are not plainly that."""
    if type(labels) in (list, tuple):
        return list(labels) if len(labels) <= most else None
    if type(labels) is np.ndarray:
        is_plain = labels.ndim == 1 and labels.dtype.kind in "biufOU"
        return labels.tolist() if is_plain and len(labels) <= most else None
    library = library_of(labels, "series")
    if library and len(labels) <= most:
        with contextlib.suppress(ValueError):
            return library.to_list(labels)
    return None


class Learning(ModelCore):
    """The part of `Model` that learns."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows, in place of anything learnt before.

        Parameters
        ----------
        X : array, frame or list of rows
            `MultinomialNB`, `ComplementNB` and `BernoulliNB` also take sparse matrices.
        y : array-like of shape (n_rows,)
            Strings, booleans or whole numbers.
        sample_weight : array-like of shape (n_rows,), optional
            How many times each row counts. `NaiveBayes` scales shares to a mean of 1: those are
            weights that sum to no more than the number of classes, over more rows than that.

        Returns
        -------
        self

        Raises
        ------
        CellError
            If a cell holds what its column cannot take, such as a string among numbers.
        ValueError
            If an argument, a label or a weight is not valid. The model is then unchanged.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.classes_.tolist()
        ['in', 'out']
        """
        trainer = self._new_trainer()
        rows = trainer.examples(X, y, sample_weight, Purpose.FIT)
        return self._start_from(trainer.fit(rows))

    def fit_batches(self, batches: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows than memory holds, in place of anything learnt before.

        `NaiveBayes` reads the batches twice: once for a fair sample, and once to count every row.
        So the rows may be in any order. The other classes need no sample, and read them once.

        Parameters
        ----------
        batches : collection, or a function that returns a fresh iterable
            Each item is ``(X, y)`` or ``(X, y, sample_weight)``, as for `fit`. If `y` is given,
            each is a pandas or polars frame, or a pyarrow table or record batch.
        y, sample_weight : str or int, optional
            The name of a column of those frames, which is then no feature.

        Returns
        -------
        self

        Raises
        ------
        CellError, ValueError
            As in `fit`, and with the batch's number, counted from 0. Also if the batches differ in
            their columns, or two passes in their number of rows. The model is then unchanged.

        Examples
        --------
        >>> import nbfast
        >>> batches = [([["sun"], ["sun"]], ["out", "out"]), ([["rain"]], ["in"])]
        >>> nbfast.NaiveBayes().fit_batches(batches).class_count_.tolist()
        [1.0, 2.0]
        """
        from .._large.pieces import Batches  # here, because most programs never need it

        return self._start_from(Batches(self._new_trainer(), batches, y, sample_weight).fit())

    def _start_from(self, state: State) -> Self:
        """Hold a newly fitted state, and drop the old one's metadata and any hiding of names."""
        self._compile_and_hold(state)
        for name in ("_metadata", "_hidden"):
            vars(self).pop(name, None)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. Weights are numbers of rows, unless they are shares like those that `fit`
            was given: then they are scaled as those were.
        classes : array-like, optional
            Every label that will occur. `NaiveBayes` takes new labels at any time; the other
            five classes need this on the first call.

        Returns
        -------
        self

        Raises
        ------
        CellError, ValueError
            As in `fit`. With ``feature_weights="fit"``, `pairs` or `ferns`, also if this is the
            first call and has one class or fewer than 100 rows.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.partial_fit([["snow"]], ["ski"]).classes_.tolist()
        ['in', 'out', 'ski']
        """
        with self._lock():
            if sample_weight is None and self._update_by_rows(X, y, 1, classes):
                return self
            trainer = self._trainer()
            state = self._unshared()
            purpose = Purpose.UPDATE if state else Purpose.FIRST_BATCH
            rows = trainer.examples(X, y, sample_weight, purpose, classes=classes)
            if state is None:
                return self._compile_and_hold(trainer.fit(rows))
            self._state = trainer.update(state, rows)
        return self

    def learn_one(self, row: Any, label: Any) -> Self:
        """Learn from one more row, at a cost that depends on the row and not on the model.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix
        label : str, bool, int or float

        Returns
        -------
        self

        Raises
        ------
        CellError, ValueError
            As in `partial_fit`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.learn_one({"sky": "snow"}, "in").predict_one({"sky": "snow"})
        'in'
        """
        with self._lock():
            row_model = self._row_model_for_update()
            if row_model is None or not row_model.update((row,), (label,), 1):
                schema = self._state.schema if self._state else None
                row_format = self._backend.row_format(self._trainer().settings, schema)
                self.partial_fit(row_format.as_batch(row), [label])
        return self

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take rows out again, as if they had never been learnt.

        Parameters
        ----------
        X, y, sample_weight
            As they were given to `fit`, `partial_fit` or `learn_one`.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a count would go below zero, or cancellation would consume a Gaussian variance.
            The model is then unchanged.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.forget([["sun"]], ["out"]).class_count_.tolist()
        [1.0, 1.0]
        """
        with self._lock():
            if sample_weight is None and self._update_by_rows(X, y, -1):
                return self
            state = self._unshared() or self._fitted()
            trainer = self._trainer()
            rows = trainer.examples(X, y, sample_weight, Purpose.FORGET)
            self._state = trainer.update(state, rows)
        return self

    def _row_model_for_update(self) -> RowModel | None:
        """Return the row model, or None if the model is unfitted or its arguments have changed."""
        settings = self._trainer().settings
        state = self._unshared()
        if state is None or (state.settings is not settings and state.settings != settings):
            return None
        state.settings = settings  # so that the next comparison is by identity
        return self._row_model(state)

    def _update_by_rows(self, X: Any, y: Any, sign: int, classes: Any = None) -> bool:
        """Have the row model learn a few rows, or forget them if `sign` is -1.

        Return False, with nothing changed, if they need the batch code. The caller holds the lock.
        """
        labels = _as_short_list(y, _FEW_ROWS)
        row_model = self._row_model_for_update() if labels else None
        if row_model is None or labels is None:
            return False
        state = self._fitted()
        if classes is not None:
            declared = _as_short_list(classes, len(state.classes)) or ()
            if not all(map(np.isscalar, declared)) or tuple(declared) != state.classes.labels:
                return False
        rows = row_model._placer.rows_of(X, _FEW_CELLS // state.schema.size, _FEW_ROWS)
        if rows is None or len(rows) != len(labels):
            return False
        self._backend.check_pairing(X, y, None)
        return row_model.update(rows, labels, sign)

    def merge(self, other: Self) -> Self:
        """Return a new model, as if it were fitted on both models' rows.

        Parameters
        ----------
        other : a model of the same class
            Its classes and levels may differ, but not its settings, kinds or feature weights.

        Returns
        -------
        model

        Raises
        ------
        TypeError
            If the other model is of another class.
        ValueError
            If the models differ in more than they may. Start both from one `empty` model.

        Examples
        --------
        >>> import nbfast
        >>> monday = nbfast.NaiveBayes().fit([["sun"], ["rain"]], ["out", "in"])
        >>> tuesday = nbfast.NaiveBayes().fit([["sun"]], ["out"])
        >>> monday.merge(tuesday).class_count_.tolist()
        [1.0, 2.0]
        """
        if getattr(other, "_builtin", None) is not self._builtin:
            raise TypeError(f"a {class_name(self)} cannot merge with a {class_name(other)}")
        other_state = other._snapshot()  # so that no thread ever waits for a second lock
        with self._lock():
            return self._with_state(self._backend.merge(self._fitted(), other_state))

    def empty(self) -> Self:
        """Return a model with the same settings, classes, columns and intervals, and no counts.

        Intervals are the ranges in which numbers are counted. Models that start from the same empty
        model share them, so they can always be merged. The cut points of "mdl" are chosen among
        the intervals, and move with the counts.

        Returns
        -------
        model

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.empty().class_count_.tolist()
        [0.0, 0.0]
        """
        with self._lock():
            if self._state is None:
                return self.__sklearn_clone__()
            return self._with_state(self._state.emptied())

    def with_priors(self, priors: Any) -> Self:
        """Return a copy that decides under other priors. Nothing is trained, and it scores as fast.

        To weigh errors, multiply each class's prior by the cost of missing that class.

        Parameters
        ----------
        priors : mapping from label to number, array-like, "uniform", "empirical" or None
            Numbers are scaled to sum to 1; an array has the order of `classes_`. None is the
            default.

        Returns
        -------
        model

        Raises
        ------
        ValueError
            For `ComplementNB`, whose decision has no prior.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.with_priors({"in": 9, "out": 1}).predict_one(["sun"])
        'in'
        """
        state = self._snapshot()
        twin = self.__sklearn_clone__()
        if isinstance(priors, str):
            checks.choice(
                "priors", priors, ("empirical", "uniform"), ", None, a mapping or an array"
            )
        elif priors is not None:
            priors = _normalised_priors(priors, state.classes)
        changed = state.settings.arguments_for_priors(priors, state.classes)
        state.settings = replace(state.settings, **changed)
        vars(twin).update({name: state.settings.arguments()[name] for name in changed})
        twin._metadata = self._metadata
        return twin._compile_and_hold(state)

    def decay(self, factor: float) -> Self:
        """Multiply every count by a factor, so that later rows weigh more. For data that drifts.

        Parameters
        ----------
        factor : float
            Above 0, and at most 1. After each row, 1 - 1/n keeps the weight of about n rows.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            Under Good-Turing smoothing, which needs whole counts.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.decay(0.5).class_count_.tolist()
        [0.5, 1.0]
        """
        if not isinstance(factor, Real) or not 0 < factor <= 1:
            raise ValueError(f"factor is {shown(factor)}; give a number above 0, and at most 1")
        with self._lock():
            state = self._trainer().under_settings(self._unshared() or self._fitted())
            if state.settings.needs_whole_counts:
                raise ValueError("decay makes counts fractional, and Good-Turing needs whole ones")
            with np.errstate(under="ignore"):
                self._state = state.scaled(float(factor))
        return self


def _normalised_priors(priors: Any, classes: Classes) -> dict[Scalar, float]:
    """Check the numbers given to `with_priors`, and return them by label, scaled to sum to 1."""
    if hasattr(priors, "to_dict"):  # a pandas series goes by its index
        priors = priors.to_dict()
    if not isinstance(priors, Mapping):
        listed = checks.numbers("priors", priors)
        if len(listed) != len(classes):
            raise ValueError(f"there are {len(listed)} priors and {len(classes)} classes")
        priors = dict(zip(classes.labels, listed, strict=True))
    given = checks.mapping("priors", priors, checks.number)
    for label in classes.labels:
        if label not in given:
            raise ValueError(f"priors has no probability for the class {label!r}; add it")
    if not any(given[label] for label in classes.labels):
        raise ValueError("priors gives every class a probability of 0")
    total = sum(given.values())
    return {label: share / total for label, share in given.items()}

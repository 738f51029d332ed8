"""NaiveBayes: its arguments, and what a fitted one shows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from .._input.cells import shown
from .._model import checks
from .._model.base import fitted
from .._model.model import Model
from .._model.state import State
from .._support.display import LevelTable, cell_text
from .._support.typing import JointKey, Scalar
from ..core._types import Floats
from .backend import TableBackend
from .binned import bin_edges
from .kinds import kind_shown
from .terms import ColumnTerm

if TYPE_CHECKING:
    from .._joint.ferns import Fern
    from .._joint.pairs import Pair

Kind: TypeAlias = Literal["categorical", "binned", "gaussian", "text", "ngrams", "ignore"]
Binning: TypeAlias = Literal["mdl", "quantile", "uniform"]
Missing: TypeAlias = Literal["auto", "skip", "level"]


def _pairs(state: State) -> dict[JointKey, Pair]:
    """Return those of the model's joint terms that are pairs."""
    return {key: term for key in state.joint_keys if (term := state.terms[key]).kind == "pair"}


def _pair_table(state: State, names: tuple[Scalar, ...]) -> LevelTable:
    """Return the table of the pair of these two columns, which may be named in either order."""
    for key, pair in _pairs(state).items():
        kept = state.schema.name_of_term(key)
        if names in (kept, kept[::-1]):
            return pair.table(cell_text(names), state.classes.labels, swapped=names != kept)
    raise ValueError(f"{shown(names)} is not one of the pairs that the model kept; see pairs_")


class NaiveBayes(Model):
    """Naive Bayes for any table: strings, numbers, text and missing values, as they are.

    A value or word that training never saw has no effect on the answer. By default, nor does a
    missing value, unless its column has only one value or a fern tests it.

    Parameters
    ----------
    alpha : float, default=1.0
        Lambda, added to every count; 0 is the maximum-likelihood estimate.
    smoothing : {"auto", "laplace", "m-estimate", "good-turing"}, default="auto"
        How P(level | class) is estimated. "auto" is "m-estimate" for words, a mixture of four
        estimates for n-grams, and "laplace" for other columns. The prior always uses `alpha`.
    priors : {"empirical", "uniform"} or mapping from label to probability, optional
        By default, the class counts smoothed by `alpha`.
    kinds : str or mapping from column to str, optional
        "categorical", "binned", "gaussian", "text", "ngrams" or "ignore". By default numbers and
        dates are binned, also when they are written as strings; sentences are "ngrams";
        identifiers are ignored; and other strings, booleans and categorical dtypes are categorical.
    binning : {"mdl", "quantile", "uniform"} or mapping, default="mdl"
        How numbers are cut into bins. "mdl" (minimum description length) cuts only where that
        helps to tell the classes apart, so a column that does not help gets one bin. A mapping
        gives a column one of the three, or a list of cut points.
    bins : int, default=20
        The number of quantile or uniform bins. It is no limit for "mdl", which may give more. Under
        all three, a column with at most this many distinct values gets one bin for each.
    missing_values : list, default=()
        Markers of a missing value, such as "?", besides None, NaN, null and masked cells.
    feature_weights : "fit" or mapping from column to weight, optional
        Multiplies each column's log-probability. "fit" learns weights that make up for columns
        that are not independent, and needs SciPy.
    pairs : "fit" or list of pairs of columns, optional
        Adds a term for how two categorical or binned columns go together; "fit" chooses the pairs.
        The weights of the columns and of the pairs are then fitted, which needs SciPy.
    ferns : "fit", optional
        Adds up to 100 ferns, each of which counts the rows by their answers to a few yes-or-no
        tests. This is the most accurate model for a table. It needs SciPy, and excludes `pairs`.
    missing : {"auto", "skip", "level"} or mapping from column to one of these, default="auto"
        With "level" a missing value counts as one more value, in the columns where training saw
        one. "auto" is "level" for a column that has only one value, and otherwise "skip". The
        columns that a mapping leaves out are "skip".
    n_jobs : int, optional
        Threads. None is 1, and -1 is all the CPUs that the process may use.

    Attributes
    ----------
    kinds_ : dict from column to str
        How each column is treated.
    bin_edges_ : dict from column to ndarray
        The cut points of each binned column. A value that equals one is in the bin to its left.
    feature_weights_ : dict from column to float
        The weight of each column: 1 by default, and 0 for a column that is ignored.
    pairs_ : dict from a tuple of two columns to float
        The weight of each pair that was kept.
    ferns_ : list of named tuples
        Each fern that was kept, as its `tests` and its `weight`. A test is ``(column, "<=",
        number)``, ``(column, ">", number)`` or ``(column, "is", None)`` for a binned column, and
        ``(column, "==", level)`` or ``(column, "not in", levels)`` for a categorical one. A form is
        tested with "==". A missing value passes only "is" and "not in", if training had many.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's mutual information with the class, with natural logarithms, less what chance
        alone would give a column with as many values.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The number of rows in each class, or the sum of their weights.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names. It exists only if they are all strings.
    terms_ : list
        The names of the columns of `contributions`.
    metadata_ : JSON data or None
        What was saved with the file that this model came from.

    Examples
    --------
    >>> from nbfast import NaiveBayes
    >>> rows = [["sun", 25], ["sun", None], ["rain", 12], ["rain", 14]]
    >>> model = NaiveBayes().fit(rows, ["out", "out", "in", "in"])
    >>> model.predict([["fog", 24]]).tolist()
    ['out']
    >>> model.kinds_
    {0: 'categorical', 1: 'binned'}
    """

    _backend = TableBackend()
    _input_tags: ClassVar[Mapping[str, bool]] = {"allow_nan": True, "string": False}

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        smoothing: Literal["auto", "laplace", "m-estimate", "good-turing"] = "auto",
        priors: Literal["empirical", "uniform"] | Mapping[Any, float] | None = None,
        kinds: Kind | Mapping[Any, Kind] | None = None,
        binning: Binning | Mapping[Any, Binning | Iterable[float]] = "mdl",
        bins: int = 20,
        missing_values: Any = (),
        feature_weights: Literal["fit"] | Mapping[Any, float] | None = None,
        pairs: Literal["fit"] | Sequence[Sequence[Any]] | None = None,
        ferns: Literal["fit"] | None = None,
        missing: Missing | Mapping[Any, Missing] = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.smoothing = smoothing
        self.priors = priors
        self.kinds = kinds
        self.binning = binning
        self.bins = bins
        self.missing_values = missing_values
        self.feature_weights = feature_weights
        self.pairs = pairs
        self.ferns = ferns
        self.missing = missing
        self.n_jobs = n_jobs

    def prune(self, min_count: float) -> Self:
        """Return a copy without the tokens, n-grams and levels that were seen less often.

        They become unseen, and the others are estimated as if those had never occurred. The copy
        can go on learning, but cannot forget a row that held one of them. A pair keeps the name
        of such a level, without its counts. Ferns keep both.

        Parameters
        ----------
        min_count : float
            The least count to keep, summed over the classes.

        Returns
        -------
        model : NaiveBayes

        Raises
        ------
        ValueError
            If `min_count` is negative or not finite.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> list(model.prune(2).table(0).levels)
        ['sun']
        """
        least = checks.number("min_count", min_count)
        state = self._snapshot()
        terms = state.mapped(
            lambda _, term: term.pruned(least) if isinstance(term, ColumnTerm) else term
        )
        for key in state.joint_keys:
            terms[key] = state.terms[key].after_pruning([terms.get(j) for j in key.columns])
        twin = self._with_state(state.with_terms(terms, state.weights))
        twin._metadata = self._metadata
        return twin

    def table(self, column: Scalar | tuple[Scalar, Scalar]) -> LevelTable:
        """Return one column's P(level | class), before any feature weight.

        Parameters
        ----------
        column : str, int or tuple
            Its name; an array's columns are named 0, 1, ... For one of `pairs_`, the table has
            a row for each two bins, with the pair's term before its weight.

        Returns
        -------
        table : LevelTable
            It prints as a table. ``table.values`` is an array of ``table.levels`` by
            ``table.classes``, and ``table[level][label]`` is one entry. A binned column's levels
            are intervals, and a Gaussian column has the two lines "mean" and "variance".
            Under ``missing="level"`` the last level may be None, for a missing value. Of n-grams it
            shows the tokens.

        Raises
        ------
        ValueError
            If the model has no such column or pair, or ignores it.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> round(model.table("sky")["sun"]["out"], 2)
        0.75
        """
        with self._lock():
            state = self._fitted().sort_classes()
            is_column = isinstance(column, tuple) and state.schema.position(column) is not None
            if isinstance(column, tuple | list) and not is_column:
                return _pair_table(state, tuple(column))
            j = state.schema.position(state.schema.known_as(column))
            if j is None:
                keys = shown(list(state.schema.keys[:20]))
                raise ValueError(f"there is no column {column!r}; the model has {keys}")
            if j not in state.terms:
                raise ValueError(
                    f"column {column!r} is ignored or has had no value: it has no table"
                )
            context = state.context()
            term = state.summands(j, context)[0]
            return term.table(cell_text(column), state.classes.labels, context)

    @fitted
    def kinds_(self, state: State) -> dict[Scalar, str]:
        """Each column's kind."""
        return {
            name: kind_shown(state.terms.get(j), state.settings, state.schema, name)
            for j, name in enumerate(state.schema.keys)
        }

    @fitted
    def bin_edges_(self, state: State) -> dict[Scalar, Floats]:
        """Each binned column's cut points. A value equal to one goes left."""
        edges = {
            name: bin_edges(state.terms.get(j), state.settings, name)
            for j, name in enumerate(state.schema.keys)
        }
        return {name: cuts for name, cuts in edges.items() if cuts is not None}

    @fitted
    def feature_weights_(self, state: State) -> dict[Scalar, float]:
        """Each column's weight; 0 for one that is ignored."""
        return {
            name: 0.0 if state.settings.ignores(state.schema, name) else state.weight_of(j)
            for j, name in enumerate(state.schema.keys)
        }

    @fitted
    def pairs_(self, state: State) -> dict[tuple[Scalar, ...], float]:
        """The weight of each pair of columns that was kept."""
        return {state.schema.name_of_term(key): state.weights[key] for key in _pairs(state)}

    @fitted
    def ferns_(self, state: State) -> list[Fern]:
        """The tests and the weight of each fern that was kept."""
        for key in state.joint_keys:
            if (term := state.terms[key]).kind == "ferns":
                return term.described(list(map(state.schema.name, key.columns)))
        return []

    @fitted
    def feature_importances_(self, state: State) -> Floats:
        """Each column's mutual information with the class beyond chance, in nats."""
        information = np.zeros(state.schema.size)
        context = state.context()
        for j in state.columns():
            information[j] = sum(term.information(context) for term in state.summands(j, context))
        return information

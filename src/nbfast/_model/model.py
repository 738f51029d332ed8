"""`Model`, the public base class, and its methods that save and explain.

"The six classes" are NaiveBayes, GaussianNB, MultinomialNB, ComplementNB, BernoulliNB and
CategoricalNB. A model's `_builtin` is the one of them that it is, or that its class derives from.
Its `_state` holds all that it has learnt, and is None until it is fitted.
"""

from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from .. import _new_model
from .._input.cells import shown, warn
from .._kernels.model import check_top
from .._support.typing import Tree
from ..core._threads import read_n_jobs
from ..core._types import Floats
from .base import ModelCore, fitted
from .learning import Learning
from .predicting import Predicting
from .protocol import defaults_of
from .state import State

if TYPE_CHECKING:
    from .._explain.explanation import Explanation
    from .._explain.scorecard import Scorecard
    from .model_file import File


class Saving(ModelCore):
    """The methods of `Model` that save, pickle and restore it.

    Each imports `model_file` when it is called, since many programs never need it.
    """

    def save(self, file: "File", metadata: Any = None) -> None:
        """Write the model to a file that `nbfast.load` opens, in this and every later release.

        Parameters
        ----------
        file : str, path-like or binary file object
            At a path, an old file is replaced in one step, and stays whole if saving fails.
        metadata : JSON data, optional
            Comes back as the loaded model's `metadata_`. By default, this model's own.

        Raises
        ------
        OSError
            If the file cannot be written.
        ValueError
            If the model is not fitted, or `metadata` is not JSON data.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.NaiveBayes().fit([["sun"], ["sun"], ["rain"]], ["out", "out", "in"])
        >>> model.save("weather.nbf", metadata={"town": "Oslo"})
        >>> nbfast.load("weather.nbf").metadata_
        {'town': 'Oslo'}
        """
        from . import model_file

        self._fitted()  # raises if the model is not fitted
        metadata_json = self._metadata if metadata is None else model_file.as_json(metadata)
        self._warn_of_pending_arguments()  # this also raises if an argument is invalid
        names = defaults_of(self._builtin)
        params = {name: model_file.portable(getattr(self, name)) for name in names}
        model_file.write(file, self._to_bytes(params, metadata_json))

    @fitted
    def metadata_(self, state: State) -> Any:
        """What was saved with the file that this model came from, or None. `fit` clears it."""
        import json

        return json.loads(self._metadata or "null")

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Pickle the six classes by their public names, so that moving a module breaks nothing."""
        if type(self) is not self._builtin:
            return super().__reduce_ex__(protocol)
        return _new_model, (type(self).__name__,), self.__getstate__()

    def __getstate__(self) -> Tree:
        from . import model_file

        # `_state` is pickled as the bytes of a model file. `_checked` is only a cache.
        attributes = {
            name: value for name, value in vars(self).items() if name not in ("_state", "_checked")
        }
        return {
            "format": model_file.VERSION,
            "attributes": attributes,
            "model": None if self._state is None else self._to_bytes(),
        }

    def __setstate__(self, pickled: Tree) -> None:
        from . import model_file

        model_file.check_version(pickled["format"])
        defaults = defaults_of(self._builtin)
        # Format 1 had no `missing` argument, and always skipped missing values.
        if pickled["format"] == 1 and "missing" in defaults:
            defaults = defaults | {"missing": "skip"}
        vars(self).update(defaults, **pickled["attributes"])
        if pickled["model"] is not None:
            self._restore(model_file.decode(pickled["model"]))

    def _warn_of_pending_arguments(self) -> None:
        """Warn if the model's arguments differ from those that it was trained with."""
        current = self._settings().arguments()
        trained = self._fitted().settings.arguments()
        if pending := [name for name in current if current[name] != trained[name]]:
            used = ", ".join(f"{name}={shown(trained[name])}" for name in pending)
            warn(
                "The model's arguments were changed after it was trained, so its answers still "
                f"follow {used}. Train it again, or use with_priors, which needs no training"
            )

    def _to_bytes(self, params: Tree | None = None, metadata: str | None = None) -> bytes:
        """Return the bytes of a model file.

        `params` are the constructor arguments as they are now, and `metadata` is JSON text. A
        pickle passes neither, since it keeps both among the model's attributes.
        """
        from . import model_file

        with self._lock():
            head = {"class": self._builtin.__name__, "params": params, "metadata": metadata}
            state = self._fitted().sort_classes()
            return model_file.encode(
                head | model_file.dump_state(state) | self._backend.dump_terms(state)
            )

    def _restore(self, tree: Any) -> None:
        """Take the state from a decoded model file, or refuse the file as inconsistent."""
        from . import model_file

        try:
            if tree["class"] != self._builtin.__name__:
                raise ValueError("it holds another class")
            settings = self._backend.check_arguments(tree["settings"])
            with np.errstate(over="raise", invalid="raise"):
                state = self._backend.restore_terms(tree, model_file.restore_state(tree, settings))
                # Drop the saved counts. That frees the file's bytes, unless the state has views
                # of them.
                del tree["statistic"]
                state.check()
                self._compile_and_hold(state)
            if tree["metadata"] is not None:
                self._metadata = tree["metadata"]
                model_file.as_json(self.metadata_)  # refuses metadata that could not be saved again
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            ArithmeticError,
            RecursionError,
        ) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise model_file.inconsistent(reason) from error


class Explaining(ModelCore):
    """The methods of `Model` that explain its decisions.

    Each imports from `_explain` only when it is called, so that a service that only scores never
    loads that package.
    """

    def explain(self, row: Any, label: Any = None, against: Any = None) -> "Explanation":
        """Return each column's share in the log-odds of one class against another, for one row.

        Parameters
        ----------
        row : dict, list, tuple, 1-D array or one-row sparse matrix
        label, against : class, optional
            By default, the winner and the runner-up. If you give one, the other is the likeliest
            of the rest.

        Returns
        -------
        explanation : Explanation

        Raises
        ------
        ValueError
            If `label` or `against` is not one of `classes_`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> why = model.explain({"sky": "rain"})
        >>> why.label, round(why.contributions["sky"], 2)
        ('in', 0.98)
        """
        from .._explain import explanation

        return explanation.explain(self._row_scorer(), row, label, against)

    def contributions(self, X: Any, label: Any, against: Any) -> Floats:
        """Return the numbers of `explain` for a batch.

        Parameters
        ----------
        X : array, frame or list of rows
        label, against : class

        Returns
        -------
        contributions : ndarray of shape (n_rows, n_terms)
            Its columns are `terms_`. A row sums to the log-odds of `label` against `against`.

        Raises
        ------
        ValueError
            If `label` or `against` is not one of `classes_`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.terms_
        ['(prior)', 'sky']
        >>> model.contributions([{"sky": "rain"}], "in", "out").round(2).tolist()
        [[-0.41, 0.98]]
        """
        from .._explain import contributions

        model = self._compiled()
        pair = model.classes.index(label, "label"), model.classes.index(against, "against")
        with model.format.locating(X):
            return contributions.contributions(
                model, model.encode(X), pair, read_n_jobs(self.n_jobs)
            )

    def scorecard(
        self, label: Any = None, against: Any = None, top: int | None = None
    ) -> "Scorecard":
        """Return the model as a table of points, with a row for each level, bin, token or pair.

        Parameters
        ----------
        label : class, optional
            By default, the last of `classes_` that is not `against`.
        against : class, optional
            By default, all the other classes, pooled by their priors.
        top : int, optional
            Keep only this many rows of each column, the strongest first. For `MultinomialNB`,
            `ComplementNB` and `BernoulliNB`, whose columns are tokens, it is this many in all.

        Returns
        -------
        scorecard : Scorecard

        Raises
        ------
        ValueError
            If `label` or `against` is not one of `classes_`.

        Examples
        --------
        >>> import nbfast
        >>> rows = [{"sky": "sun"}, {"sky": "sun"}, {"sky": "rain"}]
        >>> model = nbfast.NaiveBayes().fit(rows, ["out", "out", "in"])
        >>> model.scorecard("in", top=1)
        in against out: prior -0.405
        column  level  in  out  points
        sky     rain    1    0  +0.981
        """
        from .._explain import scorecard

        with self._lock():
            state = self._fitted().sort_classes()
            classes = state.classes
            against_index = None if against is None else classes.index(against, "against")
            default_index = max((k for k in range(len(classes)) if k != against_index), default=0)
            label_index = default_index if label is None else classes.index(label, "label")
            top = None if top is None else check_top(top)
            return scorecard.scorecard(state, self._compiled(), label_index, against_index, top)

    @fitted
    def terms_(self, state: State) -> list[Any]:
        """The columns of `contributions`: "(prior)", the columns not ignored, and joint terms."""
        from .._explain.contributions import PRIOR

        return [PRIOR, *self._compiled().term_names]


class Model(Learning, Predicting, Explaining, Saving):
    """What nbfast's six classes share. Use it in annotations and with ``isinstance``.

    Make one of the six, or derive from one of them: this class has no arguments of its own.

    Examples
    --------
    >>> import nbfast
    >>> isinstance(nbfast.GaussianNB(), nbfast.Model)
    True
    """

    def to_sklearn(self) -> Any:
        """Return scikit-learn's class of the same name, fitted alike. It can go on learning.

        Returns
        -------
        model

        Raises
        ------
        TypeError
            For `NaiveBayes`, which scikit-learn does not have.

        Examples
        --------
        >>> import nbfast
        >>> model = nbfast.MultinomialNB().fit([[2, 1, 0], [0, 1, 3]], ["a", "b"])
        >>> type(model.to_sklearn())
        <class 'sklearn.naive_bayes.MultinomialNB'>
        """
        raise TypeError(
            "scikit-learn has no class like NaiveBayes; to score it elsewhere, see nbfast.export"
        )


def check_model(model: object) -> None:
    """Refuse an argument that is not one of nbfast's models."""
    if not isinstance(model, Model):
        raise TypeError(f"model is a {type(model).__name__}; give one of nbfast's six classes")

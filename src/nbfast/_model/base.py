"""What every public method of a model stands on: its state, its lock and its fitted attributes."""

import operator
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, ClassVar, Generic, NoReturn, Self, TypeVar

import numpy as np

from .._input.cells import warn
from .._kernels.model import Arguments, RowModel, RowScorer
from ..core._threads import read_n_jobs
from ..core._types import Array, Floats
from .protocol import Estimator, defaults_of, not_fitted
from .scoring import CompiledModel
from .settings import Settings
from .state import State
from .training import Backend, Trainer

T = TypeVar("T")
_READ_ONLY = "fitted attributes are read-only, since changing one would not change the model"
_SKLEARN_HOOKS = (
    "_check_X",
    "_check_X_y",
    "_check_alpha",
    "_count",
    "_init_counters",
    "_partial_fit",
    "_update_class_log_prior",
    "_update_feature_log_prob",
    "_update_mean_variance",
)
"""Private methods of scikit-learn's classes, which a subclass may expect to be called."""

# The locks are kept outside the models, since a lock cannot be copied or pickled.
_locks: "weakref.WeakKeyDictionary[ModelCore, Any]" = weakref.WeakKeyDictionary()
if hasattr(os, "register_at_fork"):  # a thread that held a lock does not exist in the child
    os.register_at_fork(after_in_child=_locks.clear)


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError(_READ_ONLY)


class _List(list[Any]):
    """A list that cannot be edited. Its copies are plain lists."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = extend = insert = pop = remove = clear = sort = reverse = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class _Dict(dict[Any, Any]):
    """A dict that cannot be edited. Its copies are plain dicts."""

    __setitem__ = __delitem__ = __ior__ = _refuse
    pop = popitem = clear = update = setdefault = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _frozen(value: Any) -> Any:
    """Return a read-only copy of an array, list or dict, and any other value as it is."""
    if isinstance(value, np.ndarray):
        value = np.array(value, order="C")
        value.flags.writeable = False
    elif isinstance(value, list):
        return _List(map(_frozen, value))
    elif isinstance(value, dict):
        return _Dict({key: _frozen(item) for key, item in value.items()})
    return value


class fitted(Generic[T]):
    """A fitted attribute, which is derived from the state when first read, and is never writable.

    It decorates a method of (model, state). The result is cached until the next update.
    """

    def __init__(self, derive: Callable[[Any, Any], T]) -> None:
        self._derive = derive
        self._name = derive.__name__
        self.__doc__ = derive.__doc__

    def __get__(self, model: Any, owner: Any = None) -> T:
        if model is None:
            return self  # type: ignore[return-value]
        known = model._fitted().cache.attributes
        if self._name not in known:
            with model._lock():
                state = model._fitted().sort_classes()
                known = state.cache.attributes
                known[self._name] = _frozen(self._derive(model, state))
        return known[self._name]

    def __set__(self, model: Any, value: Any) -> None:
        raise AttributeError(
            f"cannot assign {self._name}: {_READ_ONLY}; use set_params and train again, "
            "or with_priors for a prior"
        )


class hideable(fitted[T]):
    """A fitted attribute that can be set to None or deleted, as shap does to `feature_names_in_`.

    That only hides it: the model takes arrays anyway, and still matches a frame by name.
    """

    def __get__(self, model: Any, owner: Any = None) -> T:
        hidden = getattr(model, "_hidden", None)
        if hidden == "deleted":
            raise AttributeError(f"{self._name} was deleted")
        return None if hidden else super().__get__(model, owner)  # type: ignore[return-value]

    def __set__(self, model: Any, value: Any) -> None:
        if value is not None:
            super().__set__(model, value)
        model._hidden = "none"

    def __delete__(self, model: Any) -> None:
        self.__get__(model)
        model._hidden = "deleted"


class ModelCore(Estimator):
    """A model's private part, and the fitted attributes that all models have.

    Writers take turns under the model's lock. Readers take it only to rebuild what an update has
    left stale, and otherwise read a compiled model that never changes.
    """

    _backend: ClassVar[Backend[Any]]
    _builtin: ClassVar[Any]  # the one of the six classes that this is, or derives from
    _read_arguments: ClassVar[Any]  # gives a model's arguments, as far as that class has them
    _state: State | None = None
    _metadata: str | None = None  # as JSON
    n_jobs: int | None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_backend" in vars(cls):
            cls._builtin = cls
            cls._read_arguments = operator.attrgetter(*defaults_of(cls))
        if hasattr(cls, "_backend"):
            cls._backend = cls._backend.for_class(cls.__name__)

    @fitted
    def classes_(self, state: State) -> Array:
        """The labels, sorted."""
        return state.classes.array

    @fitted
    def class_count_(self, state: State) -> Floats:
        """The weight of each class's rows."""
        return state.class_totals()

    @fitted
    def n_features_in_(self, state: State) -> int:
        """The number of columns."""
        return state.schema.size

    @hideable
    def feature_names_in_(self, state: State) -> Array:
        """The columns' names, if they are all strings. It can be set to None, or deleted."""
        names = state.schema.keys
        if not all(isinstance(name, str) for name in names):
            raise AttributeError(
                f"{type(self).__name__} was not fitted on columns named by strings"
            )
        return np.array(names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def _lock(self) -> Any:
        """Return this model's re-entrant lock, which is made on first use."""
        return _locks.get(self) or _locks.setdefault(self, threading.RLock())

    def _fitted(self) -> State:
        """Return the model's state, or raise NotFittedError."""
        state = self._state
        if state is None:
            raise not_fitted(self)
        return state

    def _snapshot(self) -> State:
        """Return a copy of the state, which can be used without the lock."""
        with self._lock():
            return self._fitted().copy()

    def _unshared(self) -> State | None:
        """Return the state for an update, after copying it if a scorer shares it.

        The caller must hold the lock.
        """
        if self._state is not None and self._state.is_shared:
            self._state = self._state.copy()
        return self._state

    def _settings(self) -> Settings:
        """Check the model's arguments, and return them as settings."""
        read_n_jobs(self.n_jobs)
        arguments = zip(defaults_of(self._builtin), self._read_arguments(self), strict=True)
        return self._backend.check_arguments(dict(arguments))

    def _new_trainer(self) -> Trainer:
        """Check the model's arguments, and return a trainer that uses them."""
        if hooks := [name for name in _SKLEARN_HOOKS if hasattr(type(self), name)]:
            warn(
                f"{type(self).__name__} overrides {', '.join(hooks)}, which nbfast never calls. "
                "Override fit and partial_fit instead"
            )
        return Trainer(self._backend, self._settings(), self.n_jobs)

    def _trainer(self) -> Trainer:
        """Return the trainer for an update. It is reused until the model's arguments change."""
        values = self._read_arguments(self)
        checked = self._checked  # the arguments that were checked last, and their trainer
        if checked is None or not checked[0].are(values):
            trainer = self._new_trainer()
            checked = self._checked = Arguments(values), trainer
        return checked[1]

    def _empty_state(self, trainer: Trainer) -> State | None:
        """Return a copy of the state for a fit to start from, if it holds no rows, or else None."""
        with self._lock():
            is_empty = self._state is not None and not self._state.class_counts.live
            return trainer.under_settings(self._snapshot()) if is_empty else None

    def _with_state(self, state: State) -> Self:
        """Return a new model with the same arguments and this state, which must be unshared."""
        state.check()
        return self.__sklearn_clone__()._compile_and_hold(state)

    def _compile_and_hold(self, state: State) -> Self:
        """Compile this unshared state, and only if that succeeds make it the model's."""
        self._backend.compile_scorer(state)
        with self._lock():
            self._state = state
            self._checked = None
        return self

    def _row_model(self, state: State) -> RowModel:
        """Return the row model of the model's state. The caller must hold the lock."""
        if state.cache.row_model is None:
            state.cache.row_model = self._backend.row_model(state)
        return state.cache.row_model

    def _row_scorer(self) -> RowScorer:
        """Return the cached one-row scorer, after compiling the state if there is none."""
        scorer = self._fitted().cache.scorer
        if scorer is not None:
            return scorer
        with self._lock():
            state = self._fitted()
            return state.cache.scorer or self._backend.compile_scorer(state)

    def _compiled(self) -> CompiledModel:
        return self._row_scorer()._compiled

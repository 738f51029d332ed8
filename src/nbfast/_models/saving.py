"""The methods by which a model is saved, pickled and restored."""

from collections.abc import Mapping
from datetime import date
from typing import Any, SupportsIndex

import numpy as np

from .. import _new_model
from .._input.cells import WrongType, as_name, plain, shown, warn
from .._io import contents, envelope
from .._state.state import State
from .._support.typing import Tree
from ..core._limits import MAX_ENTRIES
from .core import ModelCore
from .fitted import fitted
from .protocol import defaults_of


class Saving(ModelCore):
    """The part of `Model` that goes to a file and back."""

    def save(self, file: envelope.File, metadata: Any = None) -> None:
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
        self._fitted()
        text = self._metadata if metadata is None else _as_json(metadata)
        self._warn_of_pending_arguments()  # which also refuses an invalid argument
        params = {name: _portable(getattr(self, name)) for name in defaults_of(self._builtin)}
        envelope.write(file, self._to_bytes(params, text))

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
        attributes = {
            name: x for name, x in vars(self).items() if name not in ("_state", "_checked")
        }
        model = None if self._state is None else self._to_bytes()
        return {"format": envelope.VERSION, "attributes": attributes, "model": model}

    def __setstate__(self, pickled: Tree) -> None:
        envelope.check_version(pickled["format"])
        defaults = defaults_of(self._builtin)
        if pickled["format"] == 1 and "missing" in defaults:  # which had no such argument
            defaults = defaults | {"missing": "skip"}
        vars(self).update(defaults, **pickled["attributes"])
        if pickled["model"] is not None:
            self._restore(envelope.decode(pickled["model"]))

    def _warn_of_pending_arguments(self) -> None:
        current, trained = self._settings().arguments(), self._fitted().settings.arguments()
        pending = [name for name in current if current[name] != trained[name]]
        if pending:
            used = ", ".join(f"{name}={shown(trained[name])}" for name in pending)
            warn(
                "The model's arguments were changed after it was trained, so its answers still "
                f"follow {used}. Train it again, or use with_priors, which needs no training"
            )

    def _to_bytes(self, params: Tree | None = None, metadata: str | None = None) -> bytes:
        with self._lock():
            head = {"class": self._builtin.__name__, "params": params, "metadata": metadata}
            state = self._fitted().sort_classes()
            return envelope.encode(
                head | contents.dump_state(state) | self._backend.dump_terms(state)
            )

    def _restore(self, tree: Any) -> None:
        try:
            if tree["class"] != self._builtin.__name__:
                raise ValueError("it holds another class")
            settings = self._backend.check_arguments(tree["settings"])
            with np.errstate(over="raise", invalid="raise"):
                state = self._backend.restore_terms(tree, contents.restore_state(tree, settings))
                del tree["statistic"]  # and so the file's bytes, unless the state views them
                state.check()
                self._compile_and_hold(state)
            if tree["metadata"] is not None:
                self._metadata = tree["metadata"]
                _as_json(self.metadata_)
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            ArithmeticError,
            RecursionError,
        ) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise envelope.inconsistent(reason) from error


def _portable(value: Any) -> Any:
    """A checked argument as plain values."""
    if isinstance(value, Mapping):
        return {as_name(key): _portable(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_portable, value))
    if not isinstance(value, str) and hasattr(value, "__iter__"):
        return list(map(_portable, value))
    return as_name(value) if isinstance(value, date) else plain(value)


def _n_items(value: Any, known: dict[int, int]) -> int:
    """Count the items that JSON would write. A shared list counts each time that it occurs."""
    if not isinstance(value, list | tuple | dict):
        return 1
    if id(value) not in known:
        items = value.values() if isinstance(value, dict) else value
        known[id(value)] = 1 + sum(_n_items(item, known) for item in items)
    return known[id(value)]


def _as_json(metadata: Any) -> str:
    import json

    try:
        if _n_items(metadata, {}) > MAX_ENTRIES:
            raise ValueError("it has more than 2**27 items")
        return json.dumps(metadata, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise WrongType(f"metadata must be JSON data: {error}") from None

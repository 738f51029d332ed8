"""The methods by which a model is saved, pickled and restored. `Model` takes them in."""

from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from .._input.cells import WrongType, as_name, plain, shown, warn
from .._io import contents, envelope
from .._settings import arguments_of
from .._support.limits import MAX_ENTRIES
from .._support.typing import Tree
from .._training.state import State
from .fitted import fitted
from .protocol import defaults_of

if TYPE_CHECKING:
    from .base import Model


def _portable(value: Any) -> Any:
    """A checked argument as plain values."""
    if isinstance(value, Mapping):
        return {as_name(key): _portable(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_portable, value))
    if not isinstance(value, str) and hasattr(value, "__iter__"):
        return list(map(_portable, value))
    return as_name(value) if isinstance(value, date) else plain(value)


def save(self: "Model", file: envelope.File, metadata: Any = None) -> None:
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
    warn_of_pending_arguments(self)  # and refuse those with which the file would not open
    params = {name: _portable(getattr(self, name)) for name in defaults_of(self._builtin)}
    envelope.write(file, _to_bytes(self, params, text))


def _n_items(value: Any, known: dict[int, int]) -> int:
    """Of JSON data, in which one list may stand so often that it could never be written out."""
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


@fitted
def metadata_(self: "Model", state: State) -> Any:
    """What was saved with the file that this model came from, or None. `fit` clears it."""
    import json

    return json.loads(self._metadata or "null")


def warn_of_pending_arguments(model: "Model") -> None:
    shows, follows = (arguments_of(x) for x in (model._settings(), model._fitted().settings))
    pending = [name for name in shows if shows[name] != follows[name]]
    if pending:
        used = ", ".join(f"{name}={shown(follows[name])}" for name in pending)
        warn(
            f"The model's arguments were changed after it was trained, so its answers still follow "
            f"{used}. Train it again, or use with_priors, which needs no training"
        )


def _to_bytes(model: "Model", params: Tree | None = None, metadata: str | None = None) -> bytes:
    with model._lock():
        head = {"class": model._builtin.__name__, "params": params, "metadata": metadata}
        return envelope.encode(head | contents.dump(model._fitted()))


def restore(model: "Model", tree: Any) -> None:
    try:
        if tree["class"] != model._builtin.__name__:
            raise ValueError("it holds another class")
        settings = model._check_arguments(tree["settings"])
        with np.errstate(over="raise", invalid="raise"):
            state = contents.restore(tree, settings, model._row_term)
            state.check()
            model._compile_and_hold(state)
        if tree["metadata"] is not None:
            model._metadata = tree["metadata"]
            _as_json(model.metadata_)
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


def getstate(self: "Model") -> Tree:
    attributes = {name: x for name, x in vars(self).items() if name not in ("_state", "_checked")}
    model = None if self._state is None else _to_bytes(self)
    return {"format": envelope.VERSION, "attributes": attributes, "model": model}


def setstate(self: "Model", pickled: Tree) -> None:
    envelope.check_version(pickled["format"])
    vars(self).update(defaults_of(self._builtin), **pickled["attributes"])
    if pickled["model"] is not None:
        restore(self, envelope.decode(pickled["model"]))

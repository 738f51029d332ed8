"""scikit-learn's estimator protocol, without importing scikit-learn, which takes a second.

Methods that only scikit-learn calls import from it, since it is loaded by then.
"""

import copy
import functools
import inspect
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np

from .._input.cells import brief_repr
from .._support.lazy import loaded

_UNCHANGED = "$UNCHANGED$"  # scikit-learn's marker
# The metadata that a meta-estimator can route to each method.
_ROUTED = {
    "fit": ("sample_weight",),
    "partial_fit": ("classes", "sample_weight"),
    "score": ("sample_weight",),
}


class NotFittedError(ValueError, AttributeError):
    """The error of an unfitted model. If scikit-learn is loaded, its class is raised instead."""


def not_fitted(model: object) -> Exception:
    """Return the error for using a model that is not fitted."""
    return loaded("sklearn.exceptions", "NotFittedError", NotFittedError)(
        f"This {type(model).__name__} instance is not fitted yet. Call 'fit' first."
    )


def defaults_of(cls: Any) -> dict[str, Any]:
    """Return the default of each of a class's constructor arguments, sorted by name."""
    return _defaults(cls.__init__)


@functools.lru_cache(maxsize=64)
def _defaults(init: Any) -> dict[str, Any]:
    parameters = list(inspect.signature(init).parameters.values())[1:]
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return dict(sorted((p.name, p.default) for p in named))


class Estimator:
    """What scikit-learn expects of a classifier, besides fitting and predicting."""

    _estimator_type = "classifier"
    _input_tags: ClassVar[Mapping[str, bool]] = {}
    _poor_score: ClassVar[bool] = False
    _requests: Mapping[tuple[str, str], Any] = MappingProxyType({})  # by method and metadata name
    _checked: Any = None  # what a model has made of its arguments, until they are set again

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments.

        Parameters
        ----------
        deep : bool, default=True
            Has no effect: no argument is an estimator.

        Returns
        -------
        params : dict

        Examples
        --------
        >>> import nbfast
        >>> nbfast.NaiveBayes(alpha=0.5).get_params()["alpha"]
        0.5
        """
        return {name: getattr(self, name) for name in defaults_of(type(self))}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments. They take effect at the next training call.

        Parameters
        ----------
        **params : dict

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If the constructor has no argument of that name.

        Examples
        --------
        >>> import nbfast
        >>> nbfast.NaiveBayes().set_params(alpha=0.5)
        NaiveBayes(alpha=0.5)
        """
        names = defaults_of(type(self))
        if unknown := [name for name in params if name not in names]:
            raise ValueError(
                f"Invalid parameter {unknown[0]!r} for estimator {self}. "
                f"Valid parameters are: {list(names)!r}."
            )
        for name, value in params.items():
            setattr(self, name, value)
        vars(self).pop("_checked", None)
        return self

    def __repr__(self) -> str:
        changed = []
        for name, default in defaults_of(type(self)).items():
            text = " ".join(brief_repr(getattr(self, name)).split())
            if text != repr(default):
                changed.append(f"{name}={text if len(text) <= 70 else text[:67] + '...'}")
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_clone__(self) -> Self:
        twin = type(self)(**copy.deepcopy(self.get_params(deep=False)))
        if self._requests:
            twin._requests = dict(self._requests)
        return twin

    def __sklearn_tags__(self) -> Any:
        from sklearn import __version__
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        inputs = dict(self._input_tags)
        if __version__.startswith("1.6."):  # its checks trip on this tag, which its own class lacks
            inputs.pop("categorical", None)
        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(poor_score=self._poor_score),
            input_tags=InputTags(**inputs),
        )

    def get_metadata_routing(self) -> Any:
        """Return which metadata this model asks a meta-estimator for.

        Returns
        -------
        routing : sklearn.utils.metadata_routing.MetadataRequest

        Examples
        --------
        >>> import nbfast
        >>> nbfast.GaussianNB().get_metadata_routing().fit.requests
        {'sample_weight': None}
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method, names in _ROUTED.items():
            for name in names:
                alias = self._requests.get((method, name))
                getattr(request, method).add_request(param=name, alias=alias)
        return request

    def _request(self, method: str, **aliases: Any) -> Self:
        """Record which metadata `method` asks for, as the `set_*_request` methods do."""
        get_config = loaded("sklearn", "get_config")
        if get_config is None or not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "This method is only available when metadata routing is enabled. You can enable "
                "it using sklearn.set_config(enable_metadata_routing=True)."
            )
        requests = dict(self._requests)
        for name, alias in aliases.items():
            if isinstance(alias, str) and alias == _UNCHANGED:
                continue
            named = isinstance(alias, str) and alias.isidentifier()
            if not (named or alias is None or isinstance(alias, bool | np.bool_)):
                raise ValueError(
                    f"{name} is {brief_repr(alias)}; give True, False, None or an identifier"
                )
            requests[method, name] = alias
        self._requests = requests
        return self

    def set_fit_request(self, *, sample_weight: bool | str | None = _UNCHANGED) -> Self:
        """Ask for metadata to be routed to `fit`.

        Parameters
        ----------
        sample_weight : bool, str or None
            Whether to receive it, or under which name the meta-estimator gets it.

        Returns
        -------
        self

        Raises
        ------
        RuntimeError
            If scikit-learn's metadata routing is not enabled.

        Examples
        --------
        >>> import nbfast
        >>> import sklearn
        >>> with sklearn.config_context(enable_metadata_routing=True):
        ...     model = nbfast.GaussianNB().set_fit_request(sample_weight=True)
        """
        return self._request("fit", sample_weight=sample_weight)

    def set_partial_fit_request(
        self,
        *,
        classes: bool | str | None = _UNCHANGED,
        sample_weight: bool | str | None = _UNCHANGED,
    ) -> Self:
        """Ask for metadata to be routed to `partial_fit`.

        Parameters
        ----------
        classes, sample_weight : bool, str or None
            As in `set_fit_request`.

        Returns
        -------
        self

        Raises
        ------
        RuntimeError
            If scikit-learn's metadata routing is not enabled.

        Examples
        --------
        >>> import nbfast
        >>> import sklearn
        >>> with sklearn.config_context(enable_metadata_routing=True):
        ...     model = nbfast.GaussianNB().set_partial_fit_request(sample_weight=True)
        """
        return self._request("partial_fit", classes=classes, sample_weight=sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None = _UNCHANGED) -> Self:
        """Ask for metadata to be routed to `score`.

        Parameters
        ----------
        sample_weight : bool, str or None
            As in `set_fit_request`.

        Returns
        -------
        self

        Raises
        ------
        RuntimeError
            If scikit-learn's metadata routing is not enabled.

        Examples
        --------
        >>> import nbfast
        >>> import sklearn
        >>> with sklearn.config_context(enable_metadata_routing=True):
        ...     model = nbfast.GaussianNB().set_score_request(sample_weight=True)
        """
        return self._request("score", sample_weight=sample_weight)

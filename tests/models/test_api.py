"""The public surface.

A released name or argument only changes where users gain, with the upgrade step in the changelog.
"""

import inspect
from pathlib import Path

import pytest
from support import MODELS, python

import nbfast

SHARED = {
    "fit": "(X, y, sample_weight=None)",
    "fit_batches": "(batches, y=None, sample_weight=None)",
    "partial_fit": "(X, y, classes=None, sample_weight=None)",
    "forget": "(X, y, sample_weight=None)",
    "score": "(X, y, sample_weight=None)",
    "predict": "(X)",
    "predict_proba": "(X)",
    "predict_log_proba": "(X)",
    "predict_joint_log_proba": "(X)",
    "predict_one": "(row)",
    "predict_proba_one": "(row, top=None)",
    "learn_one": "(row, label)",
    "explain": "(row, label=None, against=None)",
    "contributions": "(X, label, against)",
    "with_priors": "(priors)",
    "decay": "(factor)",
    "scorecard": "(label=None, against=None, top=None)",
    "to_sklearn": "()",
    "merge": "(other)",
    "empty": "()",
    "scorer": "(strict=False)",
    "save": "(file, metadata=None)",
    "get_params": "(deep=True)",
    "set_params": "(**params)",
    "get_metadata_routing": "()",
    "set_fit_request": "(*, sample_weight='$UNCHANGED$')",
    "set_score_request": "(*, sample_weight='$UNCHANGED$')",
    "set_partial_fit_request": "(*, classes='$UNCHANGED$', sample_weight='$UNCHANGED$')",
}
DISCRETE = "(*, alpha=1.0, force_alpha=True, {}fit_prior=True, class_prior=None, {}n_jobs=None)"
COUNTED = "class_log_prior_ feature_log_prob_ feature_count_"
CLASSES = {
    "NaiveBayes": (
        "(*, alpha=1.0, smoothing='auto', priors=None, kinds=None, binning='mdl', bins=20, "
        "missing_values=(), feature_weights=None, pairs=None, ferns=None, missing='auto', "
        "n_jobs=None)",
        "table prune kinds_ bin_edges_ feature_weights_ pairs_ ferns_ feature_importances_",
    ),
    "CategoricalNB": (
        DISCRETE.format("", "min_categories=None, "),
        "class_log_prior_ feature_log_prob_ category_count_ n_categories_",
    ),
    "MultinomialNB": (DISCRETE.format("", ""), COUNTED),
    "ComplementNB": (DISCRETE.format("", "norm=False, "), COUNTED + " feature_all_"),
    "BernoulliNB": (DISCRETE.format("binarize=0.0, ", ""), COUNTED),
    "GaussianNB": (
        "(*, priors=None, var_smoothing=1e-09, n_jobs=None)",
        "class_prior_ epsilon_ theta_ var_",
    ),
}
OTHERS = {
    nbfast.load: "(file)",
    nbfast.good_turing: "(counts, *, z=1.96)",
    nbfast.from_sklearn: "(model)",
    nbfast.show_config: "()",
    nbfast.get_include: "()",
    nbfast.dask.fit: "(model, X, y, sample_weight=None)",
    nbfast.dask.predict: "(model, X, method='predict', *, keep_index=None)",
    nbfast.export.to_sql: "(model, table, dialect='sqlite', keep=())",
    nbfast.export.to_c: "(model, name='model')",
    nbfast.export.to_onnx: "(model)",
    nbfast.NaiveBayes.table: "(column)",
    nbfast.NaiveBayes.prune: "(min_count)",
    nbfast.Scorer.predict_one: "(row)",
    nbfast.Scorer.predict_proba_one: "(row, top=None)",
    nbfast.Scorer.capsule: "()",
    nbfast.Scorer.explain: "(row, label=None, against=None)",
    nbfast.Scorecard.to_dict: "()",
    nbfast.Scorecard.plot: "(column=None, ax=None)",
    nbfast.Explanation.plot: "(ax=None)",
}


def signature(function):
    assert function.__doc__
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


@pytest.mark.parametrize("cls", MODELS)
def test_the_models(cls):
    arguments, own = CLASSES[cls.__name__]
    attributes = {
        "classes_",
        "class_count_",
        "n_features_in_",
        "feature_names_in_",
        "metadata_",
        "terms_",
    }
    assert signature(cls) == arguments
    assert public(cls) == {*SHARED, *attributes, *own.split()}
    assert {name: signature(getattr(cls, name)) for name in SHARED} == SHARED


def test_everything_else():
    functions = {"load", "from_sklearn", "good_turing", "show_config", "get_include"}
    assert set(nbfast.__all__) == {
        *CLASSES,
        *functions,
        "Scorer",
        "Explanation",
        "CellError",
        "Scorecard",
        "Model",
        "LevelTable",
    }
    assert public(nbfast) == {*nbfast.__all__, "core", "dask", "export"}
    assert public(nbfast.core) == {
        *("quantise", "count_classes", "count_levels", "sum_features", "compute_moments"),
        *("log_maximum_likelihood", "log_laplace", "log_good_turing"),
        *("CategoricalModel", "MultinomialModel", "GaussianModel"),
    }
    assert public(nbfast.export) == {"to_sql", "to_c", "to_onnx"}
    assert public(nbfast.dask) == {"fit", "predict"}
    assert public(nbfast.Scorer) == {
        "predict_one",
        "predict_proba_one",
        "classes",
        "columns",
        "capsule",
        "explain",
    }
    why = nbfast.GaussianNB().fit([[0]], [0]).explain([0])
    assert public(why) == {"label", "against", "prior", "contributions", "tokens", "plot"}
    assert {function: signature(function) for function in OTHERS} == OTHERS


def test_only_numpy_is_imported():
    code = """
import sys, numpy
before = set(sys.modules)
from nbfast import *
import nbfast.dask
NaiveBayes().fit([["a", 1], ["b", 2]], [0, 1]).explain(["a", 1])
new = {name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names
print(*(name for name in new - {"numpy"} if name[0] != "_" and name != "cython_runtime"))
"""
    assert python("-c", code).split() == ["nbfast"]


def test_the_package_carries_its_header_and_stubs():
    package = Path(nbfast.__path__[0])
    assert (package / "py.typed").exists()
    assert {path.name for path in Path(nbfast.get_include()).iterdir()} == {
        "nbfast.h",
        "nbfast.pxd",
    }
    kernels = [
        {path.with_suffix("") for path in package.glob(f"**/_kernels/**/*.{end}")}
        for end in ("pyx", "pyi")
    ]
    assert kernels[0] == kernels[1] != set()

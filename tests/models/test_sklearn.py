"""The stand-ins against scikit-learn itself, and all six inside its tools."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import COUNT_MODELS, METHODS, MODELS, STAND_INS, close, python, same, small

import nbfast

sklearn = pytest.importorskip("sklearn")
from scipy import sparse  # noqa: E402
from sklearn import calibration, ensemble, model_selection, multiclass, naive_bayes  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import FunctionTransformer  # noqa: E402
from sklearn.utils.estimator_checks import check_estimator  # noqa: E402

OWN_TESTS = """
import sys, nbfast, pytest, sklearn.naive_bayes
for name in sklearn.naive_bayes.__all__:
    setattr(sklearn.naive_bayes, name, getattr(nbfast, name))
private = "test_gnb_check_update_with_no_data or test_alpha_vector or test_check_alpha"
arguments = ["-q", "-p", "no:cacheprovider", "-k", f"not ({private})"]
status = pytest.main([*arguments, "--pyargs", "sklearn.tests.test_naive_bayes"])
assert sys.modules["sklearn.tests.test_naive_bayes"].GaussianNB is nbfast.GaussianNB
sys.exit(status)
"""


def test_scikit_learns_own_tests(tmp_path):
    pytest.importorskip("sklearn", "1.9")  # the release that the stand-ins follow
    assert "3 deselected" in python("-c", OWN_TESTS, cwd=tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("cls", MODELS)
def test_check_estimator(cls):
    assert {result["status"] for result in check_estimator(cls())} <= {"passed", "skipped"}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "params", [{"pairs": "fit"}, {"ferns": "fit"}, {"missing": "level"}], ids=str
)
def test_check_estimator_with_further_terms(params):
    results = check_estimator(nbfast.NaiveBayes(**params), on_fail=None)
    for result in results:
        if result["status"] not in ("passed", "skipped"):  # a first batch too small to choose on
            assert "call fit on a fair sample" in str(result["exception"])


def arguments(draw, cls, n_columns):
    priors = st.sampled_from([None, [0.2, 0.3, 0.5]])
    if cls is nbfast.GaussianNB:
        return {"priors": draw(priors), "var_smoothing": draw(st.sampled_from([0, 1e-9, 0.1]))}
    alphas = [0.01, 1, 7] + [np.arange(1, n_columns + 1)] * (cls in COUNT_MODELS[:2])
    own = {
        nbfast.ComplementNB: {"norm": st.booleans()},
        nbfast.BernoulliNB: {"binarize": st.sampled_from([0, 1.5])},
        nbfast.CategoricalNB: {"min_categories": st.sampled_from([None, 7])},
    }.get(cls, {})
    shared = {"alpha": st.sampled_from(alphas), "fit_prior": st.booleans(), "class_prior": priors}
    return draw(st.fixed_dictionaries(shared | own))


@pytest.mark.parametrize("cls", STAND_INS)
@given(st.data())
def test_the_same_answers_and_attributes(cls, data):
    X, y = small(90, data.draw(st.integers(2, 9)), seed=data.draw(st.integers(0, 999)))
    params = arguments(data.draw, cls, X.shape[1])
    w = np.random.default_rng(0).random(90) + 0.1 if data.draw(st.booleans()) else np.ones(90)
    X = sparse.csr_array(X) if cls in COUNT_MODELS and data.draw(st.booleans()) else X
    peer = getattr(naive_bayes, cls.__name__)(**params).fit(X, y, w)
    if cls is nbfast.GaussianNB:  # scikit-learn's floor ignores the weights
        pooled = np.average((X - np.average(X, 0, w)) ** 2, 0, w).max() * params["var_smoothing"]
        peer.var_, peer.epsilon_ = peer.var_ - peer.epsilon_ + pooled, pooled
    model, split = cls(**params), data.draw(st.integers(1, 90))
    for rows in (slice(split), slice(split, 90))[: 1 + (split < 90)]:
        model.partial_fit(X[rows], y[rows], [0, 1, 2], w[rows])
    pairs = [(getattr(model, name)(X), getattr(peer, name)(X)) for name in METHODS[1:]]
    for name in (name for name in vars(peer) if name.endswith("_")):
        ours, theirs = getattr(model, name), getattr(peer, name)
        pairs += zip(ours, theirs, strict=True) if isinstance(theirs, list) else [(ours, theirs)]
    for ours, theirs in pairs:
        close(ours, theirs)
        assert (np.shape(ours), np.result_type(ours)) == (np.shape(theirs), np.result_type(theirs))


@pytest.mark.parametrize("cls", STAND_INS)
@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", "f8"])
def test_the_same_dtypes_and_arguments(cls, dtype):
    pytest.importorskip("sklearn", "1.9")
    (X, y), peer = small(), getattr(naive_bayes, cls.__name__)()
    assert cls().get_params() == peer.get_params() | {"n_jobs": None}
    model, X = cls().fit(X.astype(dtype), y), X.astype(dtype)
    peer.fit(X, y)
    for method in METHODS:
        for rows in (X, X[:1], X.astype(float)):
            assert getattr(model, method)(rows).dtype == getattr(peer, method)(rows).dtype


def meta_estimators(model):
    grid = {"var_smoothing" if hasattr(model, "var_smoothing") else "alpha": [0.1, 1]}
    return [
        make_pipeline(FunctionTransformer(), model),
        model_selection.GridSearchCV(model, grid, n_jobs=2, error_score="raise"),
        calibration.CalibratedClassifierCV(model),
        multiclass.OneVsRestClassifier(model),
        ensemble.VotingClassifier([("a", model), ("b", nbfast.GaussianNB())], voting="soft"),
        ensemble.BaggingClassifier(model, random_state=0),
    ]


@pytest.mark.parametrize("cls", MODELS)
def test_meta_estimators(cls):
    X, y = small(150)
    X = X % 4  # so that every fold has every code, and NaiveBayes's bins are those codes
    params = {"priors": "empirical"} if cls is nbfast.NaiveBayes else {}
    peer = getattr(naive_bayes, cls.__name__, naive_bayes.CategoricalNB)()
    for meta, theirs in zip(meta_estimators(cls(**params)), meta_estimators(peer), strict=True):
        close(meta.fit(X, y).predict_proba(X), theirs.fit(X, y).predict_proba(X), 1e-6)
    X, y = small(150)
    for meta in meta_estimators(cls()):
        assert meta.fit(X, y).score(X, y) > 0.4
        assert cls.__name__ in repr(meta)
    scores = [model_selection.cross_val_score(cls(), X, y, n_jobs=n) for n in (1, 2)]
    same(*scores)


@pytest.mark.parametrize("cls", MODELS)
def test_routed_sample_weight(cls):
    (X, y), w = small(), np.arange(60) + 1.0
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        cls().set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        model = cls().set_fit_request(sample_weight="w").set_score_request(sample_weight=False)
        pipeline = sklearn.clone(make_pipeline(model)).fit(X, y, w=w)
    close(pipeline[-1].class_count_, np.bincount(y, w))


def test_cross_validation_on_a_frame_with_rare_levels():
    pd = pytest.importorskip("pandas")
    y = np.arange(60) % 2
    frame = pd.DataFrame({"side": [f"rare{i}" if i % 9 == 0 else "ab"[k] for i, k in enumerate(y)]})
    assert model_selection.cross_val_score(nbfast.NaiveBayes(), frame, y).mean() > 0.9


def test_repr_shows_only_what_was_changed():
    assert repr(nbfast.MultinomialNB(alpha=0.5)) == "MultinomialNB(alpha=0.5)"
    assert len(repr(nbfast.MultinomialNB(alpha=np.ones(900)))) < 100

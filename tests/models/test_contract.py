"""What every model promises. A new model joins by entering MODELS."""

import copy
import pickle

import numpy as np
import pytest
from support import COUNT_MODELS, METHODS, MODELS, STAND_INS, close, refused, same, small

import nbfast

X, y = small()


@pytest.fixture(params=MODELS)
def cls(request):
    return request.param


@pytest.fixture
def model(cls):
    return cls().fit(X, y)


def alike(first, second, tolerance=1e-9):
    close(first.predict_joint_log_proba(X), second.predict_joint_log_proba(X), tolerance)


def test_unfitted(cls):
    model = cls()
    assert not hasattr(model, "classes_")
    for name in [*METHODS, "predict_one", "predict_proba_one", "explain", "save"]:
        with pytest.raises(ValueError, match="not fitted"):
            getattr(model, name)(X)
    assert pickle.loads(pickle.dumps(cls(n_jobs=2))).get_params() == cls(n_jobs=2).get_params()


def test_batches_weights_and_merging_equal_one_fit(cls, model):
    alike(cls().partial_fit(X[:1], y[:1], classes=[0, 1, 2]).partial_fit(X[1:], y[1:]), model)
    alike(cls().fit(X[y == 1], y[y == 1]).merge(cls().fit(X[y != 1], y[y != 1])), model)
    alike(model.empty().partial_fit(X, y), model)
    times = np.arange(len(y)) % 3 + 1
    alike(cls().fit(X, y, times), cls().fit(X.repeat(times, 0), y.repeat(times)))
    alike(cls().fit(X, y, times).forget(X, y, times - 1), model)


def test_an_empty_model_gives_every_class_the_same_chance(model):
    empty = model.empty()
    same(empty.class_count_, 0)
    close(empty.predict_proba(X), 1 / 3)
    close(model.forget(X, y).predict_proba(X), 1 / 3)


def test_copies_are_whole_and_independent(model, tmp_path):
    model.save(tmp_path / "model")
    twins = [nbfast.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    for twin in [*twins, copy.copy(model), copy.deepcopy(model)]:
        assert type(twin) is type(model)
        assert twin.get_params() == model.get_params()
        alike(twin, model, 0)
        assert twin.learn_one(X[0], y[0]).class_count_.sum() == model.class_count_.sum() + 1


def test_joblib_with_read_only_memory_maps(model, tmp_path):
    joblib = pytest.importorskip("joblib")
    joblib.dump(model, tmp_path / "model")
    alike(joblib.load(tmp_path / "model", mmap_mode="r").partial_fit(X, y), model.partial_fit(X, y))


def test_fitted_attributes_are_read_only(model):
    names = [name for name in dir(model) if name.endswith("_") and name[0] != "_"]
    for name in set(names) - {"feature_names_in_"}:
        value = getattr(model, name)
        with pytest.raises(AttributeError, match="read-only"):
            setattr(model, name, value)
        if isinstance(value, np.ndarray | list | dict):
            with pytest.raises((TypeError, ValueError), match="read-only"):
                value[0] = 0


def test_set_params_waits_for_the_next_training_call(cls, model):
    change = {"var_smoothing": 0.5} if cls is nbfast.GaussianNB else {"alpha": 9}
    model.learn_one(X[0], y[0]).forget(X[:1], y[:1]).set_params(**change)
    alike(model, cls().fit(X, y))
    alike(model.partial_fit(X, y), cls(**change).fit(X, y, np.full(len(y), 2)))
    with pytest.raises(ValueError, match="Invalid parameter 'colour'"):
        model.set_params(colour=1)


def changed(array, where, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[where] = value
    return array


ONES = np.ones(len(y))
BAD_BATCHES = {
    "infinity: column 2 holds inf in row 59": (changed(X, (59, 2), np.inf), y, None),
    "column 1 holds": (changed(X, (7, 1), {}), y, None),
    "inconsistent numbers": (X, y[1:], None),
    "no rows": (X[:0], y[:0], None),
    "no columns": (X[:, :0], y, None),
    "ragged": ([[1, 2, 3, 4], [1]], [0, 1], None),
    "Reshape": (X[:, 0], y, None),
    "3 dimensions": (X[None], y, None),
    "Complex": (X * 1j, y, None),
    "bytes": (X.astype(bytes), y, None),
    "label is missing": (X, changed(y, 3, None), None),
    "y contains NaN": (X, changed(y, 3, np.nan), None),
    "fractional label 0.5": (X, changed(y, 3, 0.5), None),
    "mix strings and numbers|do not exist": (X, changed(y, 3, "1"), None),
    "1d array": (X, X, None),
    "-1.0 in row 4": (X, y, changed(ONES, 4, -1.0)),
    "nan in row 4": (X, y, changed(ONES, 4, np.nan)),
    "zero for every row": (X, y, ONES * 0),
    "one weight a row": (X, y, ONES[1:]),
    "overflow": (X, y, ONES * 1e308),
}


@pytest.mark.parametrize("message", BAD_BATCHES)
def test_a_bad_batch_changes_nothing(model, message):
    rows, labels, weights = BAD_BATCHES[message]
    for method in (model.fit, model.partial_fit, model.forget):
        with refused(model, message):
            method(rows, labels, sample_weight=weights)


def test_bad_rows_are_refused_when_scoring(model):
    for method in METHODS:
        with pytest.raises(ValueError, match="column 2 holds -inf in row 59"):
            getattr(model, method)(changed(X, (59, 2), -np.inf))
        with pytest.raises(ValueError, match=r"X has 3 features, but .* is expecting 4"):
            getattr(model, method)(X[:, 1:])


@pytest.mark.parametrize("cls", STAND_INS)
def test_stand_ins_refuse_gaps_and_negative_counts(cls):
    model, cases = cls().fit(X, y), {"NaN: column 3": changed(X, (9, 3), np.nan)}
    if cls not in (nbfast.GaussianNB, nbfast.BernoulliNB):
        cases["Negative values.*column 0 holds -1 in row 0"] = -np.eye(60, 4, dtype=np.int8)
    for message, rows in cases.items():
        for call in (model.predict, lambda rows: model.partial_fit(rows, y)):
            with refused(model, message):
                call(rows)


@pytest.mark.parametrize("cls", [nbfast.GaussianNB, *COUNT_MODELS[:2]])
def test_values_that_overflow(cls):
    model = cls().fit(X, y)
    for call in (model.predict_proba, lambda rows: model.partial_fit(rows, y)):
        with refused(model, "overflow"):
            call(X * 4e307)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nbfast.NaiveBayes(alpha=-1), "'alpha'"),
        (nbfast.NaiveBayes(smoothing="add-one"), "'laplace', 'm-estimate', 'good-turing'"),
        (nbfast.NaiveBayes(kinds={0: "word"}), "'categorical', 'binned'"),
        (nbfast.NaiveBayes(kinds={"age": "text"}), "column 'age'"),
        (nbfast.NaiveBayes(binning={0: [2, 1]}), "increasing"),
        (nbfast.NaiveBayes(bins=2.5), "'bins'"),
        (nbfast.NaiveBayes(priors={0: 0.5, 1: 0.5}), "class 2"),
        (nbfast.NaiveBayes(priors={0: np.nan}), "priors"),
        (nbfast.NaiveBayes(priors={0: 1, 1: 1, 2: 1}), "sum to 1"),
        (nbfast.NaiveBayes(feature_weights={0: -1}), "feature_weights"),
        (nbfast.NaiveBayes(feature_weights="fit", alpha=0), "alpha > 0"),
        (nbfast.NaiveBayes(n_jobs=0), "n_jobs"),
        (nbfast.MultinomialNB(alpha=np.nan), "'alpha'"),
        (nbfast.MultinomialNB(alpha=[1, 1, 1, np.nan]), "'alpha'"),
        (nbfast.MultinomialNB(alpha=[1, 1, 1, -1]), "greater than 0"),
        (nbfast.MultinomialNB(alpha=[1, 1]), "n_features"),
        (nbfast.ComplementNB(class_prior=[1, 1, -1]), "non-negative"),
        (nbfast.BernoulliNB(binarize=None), "only 0 and 1, but column"),
        (nbfast.CategoricalNB(min_categories=0), "min_categories"),
        (nbfast.GaussianNB(priors=[0.5, 0.5, np.nan]), "'priors'"),
    ],
    ids=repr,
)
def test_bad_arguments(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert not hasattr(model, "classes_")


def test_categorical_codes():
    model = nbfast.CategoricalNB().fit(X, y)
    with pytest.warns(UserWarning, match="truncates fractional codes: column 0"):
        same(model.predict_proba(X + 0.5), model.predict_proba(X))
    with pytest.warns(UserWarning, match="unseen"):
        beyond = model.predict_proba(np.column_stack([X[:, :3], np.full(len(X), 10**12)]))
    close(beyond, nbfast.CategoricalNB().fit(X[:, :3], y).predict_proba(X[:, :3]))

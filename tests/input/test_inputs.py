"""Data as users have it gives the result of clean data."""

import numpy as np
import pytest
from support import COUNT_MODELS, MODELS, close, refused, same, small

import nbfast

X, y = small()


def unaligned(array):
    out = np.zeros(array.size * 8 + 1, np.uint8)[1:].view(np.float64).reshape(array.shape)
    out[:] = array
    return out


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


FORMS = {
    "Fortran": np.asfortranarray,
    "strided": lambda a: a.repeat(2, 0).repeat(3, 1)[::2, ::3],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "masked": np.ma.array,
    "lists": np.ndarray.tolist,
    "tuples": lambda a: tuple(map(tuple, a)),
    "dicts": lambda a: [dict(reversed(list(enumerate(row)))) for row in a.tolist()],
} | {
    str(dtype): lambda a, dtype=dtype: a.astype(dtype)
    for dtype in [*"bBhHiIlLqQefdgO", ">i2", ">u8", ">f4", ">f8"]
}


@pytest.mark.parametrize("cls", MODELS)
@pytest.mark.parametrize("form", FORMS)
def test_layouts_and_dtypes(cls, form):
    clean, data = cls().fit(X, y), FORMS[form](X)
    same(cls().fit(data, y).predict_proba(X), clean.predict_proba(X))
    same(clean.predict_proba(data), clean.predict_proba(X))
    assert clean.predict_proba_one(data[5]) == clean.predict_proba_one(X[5])
    same(cls().fit(X, y).learn_one(data[5], 0).forget(X[5:6], [0]).predict(X), clean.predict(X))


@pytest.mark.parametrize("cls", MODELS)
def test_booleans_and_memory_maps(cls, tmp_path):
    np.save(tmp_path / "X.npy", X > 1)
    mapped, numbers = np.load(tmp_path / "X.npy", mmap_mode="r"), (X > 1) * 1.0
    same(cls().fit(mapped, y).predict_proba(mapped), cls().fit(numbers, y).predict_proba(numbers))


@pytest.mark.parametrize("kinds", [None, "categorical", "gaussian"])
def test_masks_and_markers_are_gaps(kinds):
    gaps = np.random.default_rng(0).random(X.shape) < 0.2
    clean = np.where(gaps, np.nan, X)
    expected = nbfast.NaiveBayes(kinds=kinds).fit(clean, y).predict_proba(clean)
    for data in (
        np.ma.array(np.where(gaps, np.inf, X), mask=gaps),
        np.ma.array(X.astype(object), mask=gaps),
        np.where(gaps, -999, X),
        np.where(gaps, -9.9, X).astype(np.float32),
        np.where(gaps, "?", X.astype(object)),
    ):
        model = nbfast.NaiveBayes(kinds=kinds, missing_values=["?", -999, -9.9]).fit(data, y)
        same(model.predict_proba(data), expected)
        same([list(model.predict_proba_one(row).values()) for row in data], expected)


@pytest.mark.parametrize("cls", MODELS)
@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a"],
        [True, False],
        [-5, 3],
        [2**63, 1],
        [2**63, -1],
        [10**30, 2],
        [2.0, 1.0],
        ["a\0", "a"],
    ],
    ids=repr,
)
def test_labels_come_back_as_they_went_in(cls, labels, tmp_path):
    rows = [[5, 0], [0, 5]]
    cls().fit(rows * 2, labels * 2).save(tmp_path / "model")
    model = nbfast.load(tmp_path / "model")
    for found in (model.predict(rows).tolist(), [model.predict_one(row) for row in rows]):
        assert repr(found) == repr(labels)
    assert model.score(rows, labels) == 1


@pytest.mark.parametrize("dtype", ["i1", "u8", ">i4", "f4", "U3", ">U2"])
def test_labels_keep_their_dtype(dtype):
    predicted = nbfast.GaussianNB().fit(X, y.astype(dtype)[::-1]).predict(X)
    assert predicted.dtype.kind == np.dtype(dtype).kind
    assert predicted.dtype.itemsize == np.dtype(dtype).itemsize


def sparse_forms():
    sparse = pytest.importorskip("scipy.sparse")
    for name in ("csr", "csc", "coo", "lil", "dok", "bsr"):
        yield getattr(sparse, f"{name}_array")(X)
        yield getattr(sparse, f"{name}_matrix")(X.astype(np.float32))
    # Unsorted, with explicit zeros, and each cell as two entries, one of them negative.
    values = np.hstack([X + 1, np.full(X.shape, -1)])[:, ::-1].ravel()
    columns, starts = np.tile([3, 2, 1, 0], 2 * len(X)), np.arange(0, values.size + 1, 8)
    for dtype in (np.int32, np.int64):
        messy = sparse.csr_array((values, columns, starts), X.shape)
        messy.indices, messy.indptr = columns.astype(dtype), starts.astype(dtype)
        yield from (messy, messy.tocsc(), messy.tocoo())


@pytest.mark.parametrize("cls", COUNT_MODELS)
def test_sparse_forms(cls):
    clean = cls().fit(X, y)
    for data in sparse_forms():
        before = data.copy()
        close(cls().fit(data, y).predict_proba(data), clean.predict_proba(X))
        close(clean.empty().partial_fit(data, y).feature_count_, clean.feature_count_)
        if data.format == "csr":
            same(data.indices, before.indices)
            same(data.data, before.data)
            close(list(clean.predict_proba_one(data[[5]]).values()), clean.predict_proba(X)[5])


def test_sparse_rows_that_are_long_or_empty():
    sparse = pytest.importorskip("scipy.sparse")
    dense = (
        np.random.default_rng(0).integers(0, 3, (600, 3000)) * (np.arange(600) % 290 == 1)[:, None]
    )
    labels = np.arange(600) % 7
    model = nbfast.MultinomialNB().fit(sparse.csr_array(dense), labels)
    expected = nbfast.MultinomialNB().fit(dense, labels).predict_joint_log_proba(dense)
    same(model.predict_joint_log_proba(sparse.csr_array(dense)), expected)


def at(place, value):
    return lambda array: np.where(np.arange(len(array)) == place % len(array), value, array)


DAMAGE = [
    ("indices", at(0, -1)),
    ("indices", at(-1, 2**31 - 1)),
    ("indices", lambda a: a.astype(np.int64) + 2**32),
    ("indices", lambda a: a[:-1]),
    ("indices", lambda a: a.astype(float)),
    ("indptr", at(0, 1)),
    ("indptr", at(1, 10**6)),
    ("indptr", at(-1, 10**6)),
    ("indptr", lambda a: np.append(a, a[-1])),
    ("data", lambda a: a[:-1]),
]


@pytest.mark.parametrize("cls", COUNT_MODELS)
@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("n_rows", [1, 60])
def test_malformed_sparse_matrices(cls, layout, n_rows):
    sparse = pytest.importorskip("scipy.sparse")
    model = cls().fit(X, y)
    for name, damage in DAMAGE:
        for axis in (0, 1) if layout == "coo" else (0,):
            data = sparse.coo_array(X[:n_rows] + 1).asformat(layout)
            if layout != "coo" or name == "data":
                setattr(data, name, damage(getattr(data, name)))
            elif name == "indices" and hasattr(data, "coords"):
                data.coords = tuple(
                    damage(c) if i == axis else c for i, c in enumerate(data.coords)
                )
            else:
                continue
            calls = [model.predict, lambda data: model.partial_fit(data, y[:n_rows])]
            for call in calls + [model.predict_one, model.explain] * (n_rows == 1):
                with refused(model, "malformed"):
                    call(data)


@pytest.mark.parametrize("cls", [nbfast.NaiveBayes, nbfast.GaussianNB, nbfast.CategoricalNB])
def test_dense_models_take_a_sparse_row_but_not_a_batch(cls):
    sparse = pytest.importorskip("scipy.sparse")
    model = cls().fit(X, y)
    assert model.predict_proba_one(sparse.csr_array(X[:1])) == model.predict_proba_one(X[0])
    with pytest.raises(TypeError, match="toarray"):
        model.predict(sparse.csr_array(X))


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
def test_variable_width_strings():
    strings = np.array(["a", "b"], "T")
    same(nbfast.NaiveBayes().fit(strings[:, None], strings).predict([["b"]]), ["b"])


def test_a_huge_marker_in_float32():
    rows = np.array([[1], [2], [-1e30]], np.float32)
    same(nbfast.NaiveBayes(missing_values=[-1e30]).fit(rows, [0, 1, 1]).bin_edges_[0], [1.5])
    with pytest.raises(ValueError, match="one list of markers"):
        nbfast.NaiveBayes(missing_values={0: [-1]}).fit(rows, [0, 1, 1])


def test_a_row_of_weight_zero_has_no_say_in_the_kind():
    model = nbfast.NaiveBayes().fit([[1], [2], ["?"]], [0, 1, 1], [1, 1, 0])
    assert model.kinds_ == {0: "binned"}

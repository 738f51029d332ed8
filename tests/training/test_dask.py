from collections import Counter

import numpy as np
import pytest
from support import METHODS, MODELS, close, same, small

import nbfast
from nbfast import NaiveBayes

da, dd, pd = map(pytest.importorskip, ("dask.array", "dask.dataframe", "pandas"))


def frame(n=3000):
    """Sorted by a column, so that no partition is typical, and some lack classes."""
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(0, 3, n))
    words = np.array(["aa", "bb", "cc", "dd"])
    X = pd.DataFrame(
        {
            "sorted": np.sort(rng.normal(y, 0.3)),
            "few": rng.integers(0, 3, n) + y,
            "level": np.where(np.arange(n) < n // 3, None, words[rng.integers(0, 2, n) + y]),
            "real": rng.normal(y),
            "note": [" ".join(words[rng.integers(0, 2, 3) + k]) for k in y],
        }
    )
    return X, pd.Series(np.array(["a", "b", "c"])[y])


KINDS = {"real": "gaussian", "note": "text"}


def parts(*data, n=11):
    return [dd.from_pandas(part, npartitions=n) for part in data]


@pytest.mark.parametrize("cls", MODELS)
def test_arrays_with_empty_and_weightless_partitions(cls):
    X, y = small(90)
    X, y, w = X[np.argsort(y)], np.sort(y), np.append(np.zeros(5), np.arange(85) % 3 + 1)
    chunked = da.from_array(X, ((5, 0, 20, 1, 64), (1, 3)))
    params = {"class_prior": [0.2, 0.3, 0.5]} if cls is nbfast.MultinomialNB else {}
    unfitted, expected = cls(**params), cls(**params).fit(X, y, w)
    model = nbfast.dask.fit(unfitted, chunked, da.from_array(y, 40), w)
    assert not hasattr(unfitted, "classes_")
    lazy = [nbfast.dask.predict(model, chunked, method) for method in METHODS]
    model.learn_one(X[0], 2)
    for method, answers in zip(METHODS, lazy, strict=True):
        close(answers.compute(), getattr(expected, method)(X))


@pytest.mark.parametrize(
    "params", [{}, {"binning": "quantile"}, {"feature_weights": "fit"}], ids=repr
)
def test_frames(params):
    X, y = frame()
    model = nbfast.dask.fit(NaiveBayes(kinds=KINDS, **params), *parts(X, y))
    expected = NaiveBayes(kinds=KINDS, **params).fit(X, y)
    close(
        model.predict_proba(X),
        expected.predict_proba(X),
        1e-5 if "feature_weights" in params else 1e-9,
    )
    same(nbfast.dask.predict(model, *parts(X)).compute(), model.predict(X))


def test_a_series_of_messages():
    X, y = frame()
    model = nbfast.dask.fit(NaiveBayes(kinds="text"), *parts(X["note"], y))
    close(
        model.predict_proba(X["note"]),
        NaiveBayes(kinds="text").fit(X["note"], y).predict_proba(X["note"]),
    )


def test_a_small_sample_spans_a_sorted_file(monkeypatch):
    """With 200 rows the column looks exact; every worker must then freeze it alike."""
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 200)
    X, y = frame()
    model = nbfast.dask.fit(NaiveBayes(binning="quantile", bins=4, kinds=KINDS), *parts(X, y, n=5))
    close(
        [(X["sorted"] <= cut).mean() for cut in model.bin_edges_["sorted"]], [0.25, 0.5, 0.75], 0.05
    )
    assert model.class_count_.sum() == len(X)


def test_an_empty_model_lends_its_cells():
    X, y = frame()
    empty = NaiveBayes(kinds=KINDS, binning="quantile").fit(X[::7], y[::7]).empty()
    model = nbfast.dask.fit(empty, *parts(X, y))
    close(model.predict_proba(X), empty.partial_fit(X, y).predict_proba(X))


def test_bad_input():
    X, y = frame(30)
    with pytest.raises(TypeError, match="give a Dask array"):
        nbfast.dask.fit(NaiveBayes(), X, y)
    with pytest.raises(ValueError, match="partition them alike"):
        nbfast.dask.fit(NaiveBayes(), *parts(X), *parts(y, n=2))
    with pytest.raises(ValueError, match="no rows"):
        nbfast.dask.fit(NaiveBayes(), *parts(X[:0], y[:0]))
    with pytest.raises(ValueError, match="'predict_proba'"):
        nbfast.dask.predict(NaiveBayes().fit(X, y), *parts(X), method="fit")


def test_a_cluster_that_loses_a_worker():
    distributed = pytest.importorskip("distributed")
    from concurrent.futures import ThreadPoolExecutor

    X, y = frame()
    expected = NaiveBayes(kinds="gaussian").fit(X[["real"]], y)

    def pause(part, partition_info=None):
        if partition_info["number"] == 5 and not distributed.Event("closed").is_set():
            distributed.Variable("worker").set(distributed.get_worker().address)
            distributed.Event("closed").wait(60)
        return part

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        model = nbfast.dask.fit(NaiveBayes(kinds=KINDS), *parts(X, y))
        close(model.predict_proba(X), NaiveBayes(kinds=KINDS).fit(X, y).predict_proba(X))
        same(nbfast.dask.predict(model, *parts(X)).compute(), model.predict(X))

        rows, labels = parts(X[["real"]], y)
        rows = rows.map_partitions(pause, meta=X[["real"]][:0])
        with ThreadPoolExecutor(1) as pool:
            fitting = pool.submit(nbfast.dask.fit, NaiveBayes(kinds="gaussian"), rows, labels)
            address = distributed.Variable("worker").get(timeout=60)
            (nanny,) = (n for n in cluster.workers.values() if n.worker_address == address)
            client.sync(nanny.close, timeout=1)
            distributed.Event("closed").set()
            close(fitting.result(60).predict_proba(X), expected.predict_proba(X))
        assert address not in client.nthreads()


def test_a_stand_in_keeps_the_shapes_of_weightless_partitions():
    X, labels, w = da.from_array([[0], [5], [1]], 1), [0, 1, 2], [1, 0, 1]
    model = nbfast.dask.fit(nbfast.CategoricalNB(), X, labels, w)
    assert (model.class_count_.tolist(), model.n_categories_.tolist()) == ([1, 0, 1], [6])
    with pytest.raises(ValueError, match="mix strings and numbers"):
        nbfast.dask.fit(nbfast.CategoricalNB(), X, [1, "1", 2])


def reordered(how):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.integers(0, 4, 4000), "key": rng.integers(0, 50, 4000)})
    whole = dd.from_pandas(table.assign(y=table["a"]), npartitions=8)
    if how == "merge":
        keys = dd.from_pandas(pd.DataFrame({"key": range(50), "z": 1}), npartitions=3)
        return whole.merge(keys, on="key", broadcast=False)
    return getattr(whole, how)("key")


@pytest.mark.parametrize("how", ["shuffle", "merge", "sort_values"])
def test_rows_stay_paired_after_a_shuffle(how):
    whole, blank = reordered(how), nbfast.CategoricalNB()
    X, y, both = whole[["a"]], whole["y"], whole[["a", "y"]].values
    for paired in ((X, y), (both[:, :1], both[:, 1])):
        assert np.trace(nbfast.dask.fit(blank, *paired).category_count_[0]) == 4000
    for apart in ((X.values, y), (X, y.values), (X.values, y.values), (X, y, y.values)):
        with pytest.raises(ValueError, match="shuffled apart"):
            nbfast.dask.fit(blank, *apart)


@pytest.mark.parametrize("how", ["shuffle", "merge", "sort_values"])
def test_answers_with_the_index_stay_beside_their_rows(how):
    whole = reordered(how)
    model = nbfast.dask.fit(nbfast.CategoricalNB(), whole[["a"]], whole["y"])
    labels = nbfast.dask.predict(model, whole[["a"]], keep_index=True)
    shares = nbfast.dask.predict(model, whole[["a"]], "predict_proba", keep_index=True)
    found = whole.assign(p=labels, three=shares[3])[["y", "p", "three"]].compute()
    assert (found["p"] == found["y"]).all()
    assert ((found["three"] > 0.5) == (found["y"] == 3)).all()
    with pytest.raises(TypeError, match="keep_index"):
        nbfast.dask.predict(model, whole[["a"]].values, keep_index=True)


@pytest.mark.parametrize("how", ["shuffle", "merge", "sort_values"])
def test_rows_stay_paired_after_a_shuffle_between_workers(how):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "processes": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(**options):
        test_rows_stay_paired_after_a_shuffle(how)
        test_answers_with_the_index_stay_beside_their_rows(how)


def test_token_lists_that_dask_made_strings_are_refused():
    pytest.importorskip("pyarrow")
    table = pd.DataFrame({"note": [["a", "b"], ["c"]] * 2, "y": [0, 1] * 2})
    whole, blank = dd.from_pandas(table, npartitions=2), NaiveBayes(kinds="text")
    model = NaiveBayes(kinds="text").fit(table[["note"]], table["y"])
    for X in (whole["note"], whole[["note"]]):
        with pytest.raises(ValueError, match="convert-string"):
            nbfast.dask.fit(blank, X, whole["y"])
        with pytest.raises(ValueError, match="convert-string"):
            nbfast.dask.predict(model, X).compute()


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize(
    ("dtype", "gap"), [(object, None), (float, None), (object, "?"), (int, -1)]
)
def test_a_column_of_numbers_that_the_sample_misses(dtype, gap, as_array, monkeypatch):
    import dask

    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 2)
    table = pd.DataFrame({"y": np.arange(4000) // 2000, "rare": np.arange(4000.0).astype(dtype)})
    for seed in range(2):
        table.loc[2000 * seed + np.random.RandomState(seed).choice(2000, 1, False), "rare"] = gap
    with dask.config.set({"dataframe.convert-string": False}):
        whole = dd.from_pandas(table, npartitions=2)
        X = da.from_array(table.to_numpy(), (2000, 2)) if as_array else whole
        model = nbfast.dask.fit(NaiveBayes(missing_values=["?", -1]), X, whole["y"])
    assert model.class_count_.tolist() == [2000, 2000]
    assert model.predict_one([None, 3000]) == 1


@pytest.mark.parametrize("how", ["shuffle", "merge", "sort_values"])
def test_a_part_that_was_persisted_alone_is_refused(how):
    whole, blank = reordered(how), nbfast.CategoricalNB()
    for apart in ((whole[["a"]].persist(), whole["y"]), (whole[["a"]], whole["y"].persist())):
        with pytest.raises(ValueError, match="persist the whole frame"):
            nbfast.dask.fit(blank, *apart)
    kept = whole.persist()
    assert np.trace(nbfast.dask.fit(blank, kept[["a"]], kept["y"]).category_count_[0]) == 4000


def test_partitions_with_one_index_in_two_orders_are_refused():
    table = pd.DataFrame({"a": [0, 1, 1], "y": [0, 1, 1]}, index=[5, 9, 7])
    X, y = (dd.from_pandas(part, 1, sort=False) for part in (table[["a"]], table["y"][::-1]))
    with pytest.raises(ValueError, match="persist the whole frame"):
        nbfast.dask.fit(nbfast.CategoricalNB(), X, y)


@pytest.mark.parametrize("message", [{"free": 9}, Counter(free=9), ["free"], ("free",)])
def test_messages_that_dask_made_strings_are_refused_after_gaps(message):
    pytest.importorskip("pyarrow")
    table = pd.DataFrame({"note": [None] * 150 + [message] * 2, "y": [0, 1] * 76})
    whole = dd.from_pandas(table, npartitions=1)
    with pytest.raises(ValueError, match="convert-string"):
        nbfast.dask.fit(NaiveBayes(kinds="text"), whole[["note"]], whole["y"])


def test_masks_last_in_a_dask_array_and_in_a_list_of_rows():
    masked = np.ma.masked_equal([[0.0], [99.0], [1.0], [90.0], [91.0]], 99)
    model = NaiveBayes().fit(masked, [0, 0, 0, 1, 1])
    for X in (da.from_array(masked, 2), list(masked)):
        np.testing.assert_array_equal(model.predict_proba(X), model.predict_proba(masked))
        with pytest.raises(ValueError, match="NaN"):
            nbfast.GaussianNB().fit(X, [0, 0, 0, 1, 1])


def shuffled(how):
    X = pd.DataFrame({"key": np.random.default_rng(0).integers(0, 40, 2000)})
    X["x"] = np.arange(2000) % 7
    data = dd.from_pandas(X.assign(y=X["x"] % 2), npartitions=5)
    if how == "merge":
        return data.merge(dd.from_pandas(pd.DataFrame({"key": range(40)}), npartitions=5), "inner")
    return data.set_index("key", drop=False) if how == "set_index" else data.shuffle("key")


@pytest.mark.parametrize("how", ["shuffle", "merge", "set_index"])
def test_answers_stay_beside_their_rows_after_a_shuffle(how):
    data = shuffled(how)
    model = nbfast.dask.fit(NaiveBayes(kinds={"x": "categorical", "key": "ignore"}), data, "y")
    assert model.feature_names_in_.tolist() == ["key", "x"]
    both = data.assign(p=nbfast.dask.predict(model, data[["x"]])).compute()
    same(both["p"], both["y"])
    assert isinstance(nbfast.dask.predict(model, data, keep_index=False), da.Array)


@pytest.mark.parametrize("how", ["shuffle", "merge", "set_index"])
def test_a_frame_and_a_series_that_were_persisted_apart(how):
    data = shuffled(how)
    with pytest.raises(ValueError, match="the name of its column as y"):
        nbfast.dask.fit(NaiveBayes(), data[["x"]].persist(), data["y"].persist())
    data = data.persist()
    assert nbfast.dask.fit(NaiveBayes(), data[["x"]], data["y"]).score([[2], [3]], [0, 1]) == 1


def test_distinct_indexes_prove_that_persisted_parts_are_paired():
    X, y = frame(300)
    found = nbfast.dask.fit(NaiveBayes(), *(part.persist() for part in parts(X[["few"]], y)))
    close(found.predict_proba(X), NaiveBayes().fit(X[["few"]], y).predict_proba(X))


def test_columns_named_as_labels_and_weights():
    X, y = frame(300)
    (data,) = parts(X[["few"]].assign(label=y, weight=X["few"] + 1))
    found = nbfast.dask.fit(NaiveBayes(), data, "label", "weight")
    close(found.predict_proba(X), NaiveBayes().fit(X[["few"]], y, X["few"] + 1).predict_proba(X))
    with pytest.raises(ValueError, match="y is 'lable', but X has no such column"):
        nbfast.dask.fit(NaiveBayes(), data, "lable")

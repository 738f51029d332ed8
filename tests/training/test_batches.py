"""fit_batches gives the model of fit, however the rows are ordered, cut and typed."""

import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import MODELS, close, refused, same, small

import nbfast
from nbfast import NaiveBayes
from nbfast._large.sample import Piece, Sampler

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(params=[200_000, 150], ids=["all in the sample", "sampled"])
def sample_rows(request, monkeypatch):
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", request.param)
    return request.param


def cut(size, *arrays):
    return [tuple(x[i : i + size] for x in arrays) for i in range(0, len(arrays[1]), size)]


@pytest.mark.parametrize("cls", MODELS)
@given(st.sampled_from([1, 37, 1000]), st.sampled_from([None, "counts", "shares"]), st.booleans())
def test_every_class_on_sorted_rows(sample_rows, cls, size, weighed, declares_kinds):
    X, y = small(300 if size > 1 else 30)
    X, y = X[(-y).argsort()], np.array(["a", "b", "c"])[np.sort(y)[::-1]]
    weights = [] if weighed is None else [np.arange(len(y)) // 7 % 3 / 1]
    weights = [weights[0] / weights[0].sum()] if weighed == "shares" else weights
    params = {"kinds": "categorical"} if cls is NaiveBayes and declares_kinds else {}
    batches = [(X[:0], y[:0]), *cut(size, X, y, *weights), ([], [])]
    model, whole = cls(**params).fit_batches(batches), cls(**params).fit(X, y, *weights)
    close(model.predict_joint_log_proba(X), whole.predict_joint_log_proba(X))
    same(model.classes_, whole.classes_)
    assert model.partial_fit(X, y).class_count_.sum() > whole.class_count_.sum()


def messy_csv():
    """Sorted, so that most chunks have other dtypes than the whole file."""
    rng, lines = np.random.default_rng(0), ["age,code,late,flag,note,when,y"]
    for i in range(600):
        y = i % 3 == 0
        cells = [
            "?" if i == 333 else "" if i == 77 else str(rng.integers(20, 30) + 5 * y),
            "X9" if i > 450 and i % 2 else str(rng.integers(0, 3) + y),
            "" if i < 590 else ["p", "q"][i % 2],
            "" if i % 199 == 0 else str(bool(rng.random() < 0.3 + 0.4 * y)),
            f"{'very good' if y else 'rather poor'} item number {i} arrived today",
            f"2031-01-{1 + rng.integers(0, 9) + 9 * y:02}",
            ["no", "yes"][y],
        ]
        lines.append(",".join(cells))
    return "\n".join(lines)


@pytest.mark.parametrize("params", [{}, {"kinds": {"code": "categorical"}, "missing": "level"}])
@pytest.mark.parametrize("size", [50, 333])
def test_a_batchs_own_dtypes_do_not_matter(sample_rows, size, params):
    text = messy_csv()
    frame = pd.read_csv(io.StringIO(text))
    whole = NaiveBayes(**params).fit(frame.drop(columns="y"), frame["y"])
    model = NaiveBayes(**params)
    model.fit_batches(lambda: pd.read_csv(io.StringIO(text), chunksize=size), "y")
    assert model.kinds_ == whole.kinds_
    close(model.predict_joint_log_proba(frame), whole.predict_joint_log_proba(frame))


def test_categories_that_are_numbers_in_some_batches_need_no_sample():
    chunks = pd.read_csv(io.StringIO(messy_csv()), chunksize=50, usecols=["age", "code", "y"])
    frame = pd.read_csv(io.StringIO(messy_csv()), usecols=["age", "code", "y"])
    model = NaiveBayes(kinds="categorical").fit_batches(chunks, "y")
    whole = NaiveBayes(kinds="categorical").fit(frame.drop(columns="y"), frame["y"])
    close(model.predict_joint_log_proba(frame), whole.predict_joint_log_proba(frame))


def test_every_frame_library_and_order_of_columns(sample_rows):
    pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    X, y = small(400)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y, w=1 + np.arange(400) % 3)
    frame["d"] = frame["d"].map("level {}".format)
    forms = [pl.from_pandas, pa.Table.from_pandas, pa.RecordBatch.from_pandas, pd.DataFrame]
    batches = [
        form(frame[100 * i : 100 * i + 100].reset_index(drop=True).iloc[:, :: (-1) ** i])
        for i, form in enumerate(forms)
    ]
    model = NaiveBayes().fit_batches([frame[:0], *batches], "y", "w")
    whole = NaiveBayes().fit(frame[list("abcd")], y, frame["w"])
    close(model.predict_joint_log_proba(frame), whole.predict_joint_log_proba(frame))


@pytest.mark.parametrize("form", ["dicts", "messages", "tokens"])
def test_lists(sample_rows, form):
    pytest.importorskip("scipy")
    y = np.arange(400) % 2
    X = {
        "dicts": [{"a": i % 5 + k, **({"b": "x"} if i > 390 else {})} for i, k in enumerate(y)],
        "messages": [f"word{i % 7} of{k}" for i, k in enumerate(y)],
        "tokens": [[f"word{i % 7}", f"of{k}"] for i, k in enumerate(y)],
    }[form]
    params = {} if form == "dicts" else {"kinds": "text", "feature_weights": "fit"}
    model, whole = NaiveBayes(**params).fit_batches(cut(60, X, y)), NaiveBayes(**params).fit(X, y)
    close(model.predict_proba(X), whole.predict_proba(X), 1e-9 if sample_rows > 400 else 0.05)


def drawn(X, y, size, n_apart=1):
    trainer, pieces = NaiveBayes()._new_trainer(), enumerate(cut(size, X, y))
    draws = [Sampler(trainer, n_apart) for _ in range(n_apart)]
    for number, batch in pieces:
        draws[number % n_apart].add(Piece.read(number, *batch, None))
    return draws[0].joined(*draws[1:]).sample()


def test_a_join_of_some_pieces_is_small_and_leaves_the_sample_as_it_is(monkeypatch):
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 4000)
    X, y, trainer = np.arange(120_000)[:, None], np.zeros(120_000), NaiveBayes()._new_trainer()
    pieces = (Piece.read(i, *batch, None) for i, batch in enumerate(cut(1000, X, y)))
    draws = [Sampler(trainer, 120).add(piece) for piece in pieces]
    groups = [draws[i].joined(*draws[i + 1 : i + 8]) for i in range(0, 120, 8)]
    assert max(len(part.keys) for group in groups for part in group._parts) <= 4 * 4000 / 15
    in_a_tree, at_once = (x[0].joined(*x[1:]).sample().origins for x in (groups, draws))
    same(in_a_tree, at_once)


@pytest.mark.parametrize(("size", "n_apart"), [(700, 1), (100_000, 1), (2500, 40)])
def test_the_sample_of_sorted_rows_is_fair(monkeypatch, size, n_apart):
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 4000)
    X = np.column_stack([np.arange(100_000), np.full(100_000, np.nan)])
    y, X[50_000:50_010, 1] = np.searchsorted([600, 700], X[:, 0], "right"), 1
    sample = drawn(X, y, size, n_apart)
    values, stands_for = sample.rows.X.matrix, sample.rows.stands_for
    labels = np.array(sample.rows.y.found)[sample.rows.y.codes]
    assert np.bincount(labels)[:2].tolist() == [256, 100] and 3500 < len(labels) < 4500
    close(np.bincount(labels, stands_for), np.bincount(y))
    close(np.histogram(values[:, 0], 5, weights=stands_for)[0] / 20_000, np.ones(5), 0.06)
    assert np.nansum(values[:, 1]) == 10
    same(sample.tails[0].low[:2000], np.arange(2000))
    same(sample.tails[0].high[-2000:], np.arange(98_000, 100_000))


def test_a_rare_class_in_a_tail_is_found_as_by_fit(monkeypatch):
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 2000)
    x = np.sort(np.random.default_rng(0).lognormal(0, 2, 100_000))[:, None]
    y = x[:, 0] > x[-60, 0]
    assert NaiveBayes().fit_batches(cut(700, x, y)).predict(x)[y].mean() > 0.9


@pytest.mark.parametrize("params", [{}, {"pairs": "fit"}, {"ferns": "fit"}], ids=str)
def test_adult_sorted_by_label_and_age(public, tmp_path, monkeypatch, params):
    pq = pytest.importorskip("pyarrow.parquet")
    (X, y), held_out = public("adult_train", "income"), public("adult_test", "income")
    frame = X.assign(income=y).sort_values(["income", "age"])
    frame.to_csv(tmp_path / "a.csv", index=False, na_rep="?")
    frame.to_parquet(tmp_path / "a.parquet", index=False)
    params = params | {"missing_values": ["?"]}
    wanted = NaiveBayes(**params).fit(X, y).score(*held_out)
    for most, batches in (
        (200_000, lambda: pd.read_csv(tmp_path / "a.csv", chunksize=700)),
        (10_000, lambda: pq.ParquetFile(tmp_path / "a.parquet").iter_batches(700)),
    ):
        monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", most)
        assert NaiveBayes(**params).fit_batches(batches, "income").score(*held_out) > wanted - 0.004


def test_ten_times_the_batches_take_no_more_memory(monkeypatch):
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 2000)

    def batches(count):
        for rng in map(np.random.default_rng, range(count)):
            ids = [f"{x:020}" for x in rng.integers(0, 2**60, 2000)]
            yield pd.DataFrame({"x": rng.normal(size=2000), "id": ids}), np.arange(2000) % 2

    peaks = []
    for count in (5, 5, 50):
        tracemalloc.start()
        NaiveBayes().fit_batches(lambda count=count: batches(count))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


@pytest.mark.parametrize("cls", [NaiveBayes, nbfast.GaussianNB])
def test_faults_are_named_and_change_nothing(sample_rows, cls):
    X, y = small(400)
    frame = pd.DataFrame(X / 1, columns=list("abcd")).assign(y=y)
    model, frames = cls().fit(X, y), [frame[i : i + 100] for i in range(0, 400, 100)]

    def raising(error):
        yield from frames[:2]
        raise error

    for error in (OSError("the disk is gone"), KeyboardInterrupt("stop")):
        with refused(model, str(error), type(error)):
            model.fit_batches(lambda error=error: raising(error), "y")
    bad = frames[2].copy()
    bad.iloc[:, 1] = [1.0] * 7 + [np.inf] * 93
    for batches, label, message in (
        ([*frames[:2], frames[2].drop(columns="b")], "y", "batch 2: it lacks the column 'b'"),
        ([frames[0].drop(columns="b"), *frames], "y", "batch 1: it has the column 'b'"),
        ([*frames[:2], bad, frames[3]], "y", r"batch 2: .*column 'b' holds inf in row \d\d?\b"),
        ([(X, y), (X[:, :3], y)], None, "batch 1: X has 3 features"),
        ([(X, y), (X, y[:9])], None, "batch 1: X has 400 rows, but y has 9"),
        (frames, "label", "batch 0: y is 'label'"),
        (frames, None, r"batch 0: .*give \(X, y\)"),
        ([(X, y)], "y", "batch 0: it is a tuple"),
        (frame, "y", "batches is a DataFrame"),
        (frames, y, "give the name of a column"),
        ([], None, "no rows"),
    ):
        with refused(model, message):
            model.fit_batches(batches, label)


def test_a_spent_iterator_is_refused_where_two_passes_are_needed(sample_rows):
    X, y = small(400)
    model = NaiveBayes().fit(X[:9], y[:9])
    with refused(model, "400 rows in one pass and 0 in the next"):
        model.fit_batches(iter(cut(50, X, y)))
    assert nbfast.GaussianNB().fit_batches(iter(cut(50, X, y))).class_count_.sum() == 400


def test_the_labels_column_is_found_by_its_plain_spelling():
    frame = pd.DataFrame({"x": [1, 2], "Fraud ": [0, 1]})
    assert NaiveBayes().fit_batches([frame], y="fraud").kinds_ == {"x": "binned"}
    dask_frame = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=1)
    assert nbfast.dask.fit(NaiveBayes(), dask_frame, "fraud").kinds_ == {"x": "binned"}

"""`fit`, streams, batches, Dask and `merge` reach the same reading of a column, or refuse."""

import datetime as dt
import functools
import io
import pickle

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import close, refused, same, written

import nbfast
from nbfast import NaiveBayes


def streamed(rows, labels, model=None):
    model = model or NaiveBayes()
    for row, label in zip(rows, list(labels), strict=True):
        model.learn_one(row, label)
    return model


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()


def test_case_89_batches_see_the_repeats_that_their_sample_lacks(monkeypatch):
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 100_000)
    pd = pytest.importorskip("pandas")
    shops = np.random.default_rng(0).permutation(900_000) // 2
    frame = pd.DataFrame({"shop_id": shops, "y": shops % 2})
    batches = [frame[i : i + 100_000] for i in range(0, len(frame), 100_000)]
    assert NaiveBayes().fit_batches(batches, "y").kinds_ == {"shop_id": "binned"}


@pytest.mark.parametrize("n_values", [3000, 14_000, 30_000])
def test_a_census_of_some_values_gives_the_verdict_of_all(monkeypatch, n_values):
    """The rows are sorted, so each batch has values of its own; and one value is very common."""
    pd, dd = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 500)
    i = np.arange(30_000)
    frame = pd.DataFrame({"shop": [f"s{x % n_values}" for x in i], "y": i % 2})
    frame["user"] = np.where(i % 10 < 4, "guest", [f"u{x}" for x in i])
    frame["mail"] = np.where(i % 10 < 2, "guest", [f"u{x}" for x in i])
    expected = {
        "shop": "ignore" if n_values == len(i) else "categorical",
        "user": "categorical",
        "mail": "ignore",
    }
    assert NaiveBayes().fit(frame.drop(columns="y"), frame["y"]).kinds_ == expected
    assert NaiveBayes().fit_batches([frame[x : x + 900] for x in i[::900]], "y").kinds_ == expected
    assert (
        nbfast.dask.fit(NaiveBayes(), dd.from_pandas(frame, npartitions=9), "y").kinds_ == expected
    )


def test_one_value_outside_the_sample_shows_the_mark(monkeypatch):
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 50)
    rows, y = [[f"1.{100 + i % 9}"] for i in range(2000)] + [["950"]], [0, 1] * 1000 + [0]
    model = NaiveBayes().fit_batches(
        [(rows[i : i + 500], y[i : i + 500]) for i in range(0, 2001, 500)]
    )
    same(model.bin_edges_[0], NaiveBayes().fit(rows, y).bin_edges_[0])
    assert model.bin_edges_[0][0] == 1025


def test_case_90_a_stream_of_customers(data_folder):
    frame = pytest.importorskip("pandas").read_csv(next(data_folder.rglob("telco.*")))
    X, y = frame.drop(columns="label"), frame["label"]
    model = streamed(X.to_dict("records"), y)
    assert model.kinds_ == NaiveBayes().fit(X, y).kinds_
    for data in (saved(model), pickle.dumps(model), pickle.dumps(model.scorer())):
        assert not any(customer.encode() in data for customer in X["customerID"][:99])


@pytest.mark.parametrize(
    "values",
    [
        ["hi"] + [f"see you at the old house at {i}" for i in range(40)],
        ["one long answer to this short question"] + ["yes", "no"] * 20,
        ["3", "0,5"],
        ["3", "4", "0,5"],
        [3, 4, "0,5"],
        ["1.250 €", "2.500 €", "950 €"],
        ["1,250", "2,500", "1,25"],
        ["1.1k", "2.2k", "3.3k", "4.4k", "950"],
        ["unknown"] * 4 + [1.5, 2.5],
        ["?"] * 4 + ["1.5", "2.5"],
        ["7", *"KQJA"] * 2,
        ["10001", "94110", "60601", "02139"],
        ["01/02/2031", "02/02/2031", "03/02/2031", "13/02/2031"],
        ["01/01/2031", "01/02/2031", "01/03/2031", "01/13/2031"],
        [f"13/01/{year}" for year in (40, 50, 60, 70, 80, 90, 95, 97)],
        ["AA", "Aa"] * 32,
        [True, False] * 3 + ["?", "maybe"],
        [f"shop {i}" for i in range(64)] * 2,
    ],
)
@pytest.mark.parametrize("is_saved", [False, True])
def test_case_90_a_stream_is_not_bound_by_its_first_rows(values, is_saved):
    rows, y = [{"x": value} for value in values], np.arange(len(values)) % 2
    whole, model = NaiveBayes().fit(rows, y), streamed(rows[:3], y[:3])
    if is_saved and model.kinds_["x"] != "ngrams":
        model = pickle.loads(pickle.dumps(model))
    streamed(rows[3:], y[3:], model)
    assert model.kinds_ == whole.kinds_
    assert model.table("x").levels == whole.table("x").levels
    close(model.predict_proba(rows), whole.predict_proba(rows))


@pytest.mark.parametrize("name", ["user_id", "mail"])
@pytest.mark.parametrize("factor", [1, 0.99])
def test_a_suspected_identifier_adds_nothing_and_is_not_saved(name, factor):
    values = [
        7_000_001 + i if name == "user_id" else f"p{7_000_001 + i}@example.org" for i in range(40)
    ]
    rows, y, model = [{name: x, "k": 1} for x in values], [0, 1] * 20, NaiveBayes()
    for row, label in zip(rows, y, strict=True):
        model.learn_one(row, label).decay(factor)
    assert model.kinds_[name] == "ignore"
    assert model.predict_proba_one(rows[0]) == model.predict_proba_one(rows[1])
    assert b"70000" not in saved(model)
    loaded = streamed(rows[:5], y[:5], nbfast.load(io.BytesIO(saved(model))))
    assert loaded.kinds_[name] == "ignore"
    for each in (model, loaded):
        assert streamed(rows * 3, y * 3, each).kinds_[name] != "ignore"
        assert each.score(rows, y) == 1 or name == "user_id"


def test_a_suspect_is_cleared_although_the_model_is_saved_again_and_again():
    shops, model = np.random.default_rng(0).integers(0, 1000, 8000), NaiveBayes()
    rows = [{"shop": f"s{shop}", "mail": f"p{i}@example.org"} for i, shop in enumerate(shops)]
    for i in range(0, len(rows), 100):
        model = pickle.loads(
            pickle.dumps(model.partial_fit(rows[i : i + 100], shops[i : i + 100] % 2))
        )
    assert model.kinds_ == {"shop": "categorical", "mail": "ignore"}
    assert model.score(rows, shops % 2) > 0.98


@pytest.mark.parametrize("kinds", [None, "binned"])
def test_dates_wait_for_one_that_shows_their_order(kinds):
    moments = [dt.datetime(2021, 1, 1) + dt.timedelta(hours=3 * i) for i in range(128)]
    rows, y = [{"x": f"{x:%d/%m/%Y %H:%M}"} for x in moments], np.arange(128) // 64
    model = streamed(rows[8:64], y[8:64], NaiveBayes(kinds=kinds))
    assert model.kinds_ == {"x": kinds or "categorical"}
    streamed(rows[:8] + rows[64:], [*y[:8], *y[64:]], model)
    close(model.predict_proba(rows), NaiveBayes().fit(rows, y).predict_proba(rows))


def test_merged_streams_are_judged_on_all_their_rows():
    rows = [
        {"mail": f"p{i}@example.org", "price": ["950", f"1.{100 + i}"][i >= 10]} for i in range(50)
    ]
    y = np.arange(50) % 2
    streams = [streamed(rows[i : i + 10], y[i : i + 10]) for i in range(0, 50, 10)]
    model, whole = functools.reduce(NaiveBayes.merge, streams), NaiveBayes().fit(rows, y)
    assert b"example.org" not in saved(model)
    same(model.bin_edges_["price"], whole.bin_edges_["price"])
    close(model.predict_proba(rows), whole.predict_proba(rows))


def test_forgotten_rows_do_not_come_back_when_a_column_is_judged_again():
    rows = [{"x": x} for x in ("secret", "p", "q", *"pq" * 9)]
    model = streamed(rows[:3], [0, 0, 1]).forget(rows[:1], [0])
    assert b"secret" not in saved(model)
    assert streamed(rows[3:], [0, 1] * 9, model).table("x").levels == ["p", "q"]
    pruned = streamed(rows[:5], [0, 0, 1, 0, 1]).prune(2)
    assert b"secret" not in saved(streamed(rows[3:], [0, 1] * 9, pruned))


def test_a_failed_update_leaves_the_readings_alone():
    model = streamed([{"x": "1.250", "z": 1.0}], [0])
    with refused(model, "infinity"):
        model.learn_one({"x": "950", "z": np.inf}, 1)


def test_streams_merge_and_go_on():
    rows, y = [{"x": x} for x in ["7", "8", "K", "Q", "J", "A"] * 2], [0, 1] * 6
    merged = streamed(rows[:1], y[:1]).merge(streamed(rows[1:2], y[1:2]))
    close(
        streamed(rows[2:], y[2:], merged).predict_proba(rows),
        NaiveBayes().fit(rows, y).predict_proba(rows),
    )


def test_a_model_that_began_with_fit_keeps_its_readings():
    fitted = NaiveBayes().fit([{"x": "hi"}, {"x": "7"}], [0, 1])
    rows = [{"x": str(i), "new": f"p{i}@example.org"} for i in range(64)]
    for model in (fitted.empty(), fitted):
        assert streamed(rows, [0, 1] * 32, model).kinds_ == {"x": "categorical", "new": "ignore"}


@pytest.mark.parametrize("order", [1, -1])
def test_case_91_pieces_of_a_gaussian_column(order):
    pd, dd = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame(
        {"x": ["1,250", "2,500", "1,25", "2,6"][::order], "y": [0, 1, 0, 1][::order]}
    )
    model = NaiveBayes(kinds="gaussian")
    for each in (
        nbfast.dask.fit(model, dd.from_pandas(frame, npartitions=2), "y"),
        model.fit_batches([frame[:2], frame[2:]], "y"),
        streamed(frame[["x"]].to_dict("records"), frame["y"], NaiveBayes(kinds="gaussian")),
    ):
        close(each.table("x").values[0], [1.25, 2.55])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1.125", "1,5"),
        ("1.250 €", "950 €"),
        ("1,250", "1,25"),
        ("5 kg", "5"),
        ("13/01/75", "13/01/45"),
    ],
)
def test_case_91_models_that_would_read_otherwise_together_do_not_merge(first, second):
    models = [NaiveBayes().fit([[value]], [0]) for value in (first, second)]
    for one, other in (models, models[::-1]):
        with pytest.raises(ValueError, match="read in another way"):
            one.merge(other)


def test_batches_whose_reader_took_thousands_for_fractions_are_refused():
    pd = pytest.importorskip("pandas")
    text = "x,y\n950,0\n1.250,1\n3.600.000,1\n2.500,1\n"
    with pytest.raises(ValueError, match=r"column 'x'.*read as strings"):
        NaiveBayes().fit_batches(lambda: pd.read_csv(io.StringIO(text), chunksize=2), "y")


def test_batches_keep_a_polars_column_without_a_name():
    frame = pytest.importorskip("polars").DataFrame(
        {"": range(40), "x": [1, 2] * 20, "y": [0, 1] * 20}
    )
    assert NaiveBayes().fit_batches([frame], "y").kinds_ == {"": "ignore", "x": "binned"}


def swapped(text):
    return text.translate(str.maketrans(",.", ".,"))


NUMBER_NOTATIONS = [
    "{}".format,
    "R${:,.2f}".format,
    "{:.2f} kg".format,
    lambda x: swapped(f"{x:,.2f} €"),
    lambda x: swapped(f"{x:,.2f}").replace(".", "\u202f"),
    lambda x: f"{abs(x):,.2f}" + "-" * (x < 0),
    lambda x: f"$({-x:,.2f})" if x < 0 else f"${x:,.2f}",
]
WHOLE_NOTATIONS = ["{}".format, "{:,}".format, lambda x: swapped(f"{x:,} €"), "{} pcs".format]
DATE_NOTATIONS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%y",
    "%y-%m-%d",
    "%d.%m.%Y",
    "%A, %d %B %Y",
    "%Y年%m月%d日",
]


@settings(max_examples=15, phases=[Phase.generate])
@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from(NUMBER_NOTATIONS),
    st.sampled_from(WHOLE_NOTATIONS),
    st.sampled_from(DATE_NOTATIONS),
    st.sampled_from([40, 1000]),
    st.sampled_from([None, {"price": "gaussian"}]),
)
def test_every_way_in_reads_every_notation_alike(seed, number, whole, layout, n_sampled, kinds):
    pd, dd = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, 256)
    clean = pd.DataFrame(
        {
            "price": rng.integers(-40, 60 + 30 * y) * 61.25,
            "count": rng.integers(1, 30 + 20 * y) * 50,
            "day": [
                dt.date(1998, 1, 1) + dt.timedelta(int(x) * 9) for x in rng.integers(0, 150, 256)
            ],
        }
    )
    writers = {"price": number, "count": whole, "day": lambda day: written(day, layout)}
    X = pd.DataFrame(
        {name: list(map(write, clean[name].tolist())) for name, write in writers.items()}
    )
    X["mail"], X["town"] = (
        [f"p{i}@example.org" for i in range(256)],
        rng.choice(["Oslo", "OSLO ", "Pisa"], 256),
    )
    odd = rng.choice(["", "?", "ask", "<1"], X.shape, p=[0.3, 0.3, 0.3, 0.1])
    is_odd = (rng.random(X.shape) < 0.1) & X.columns.isin(writers)
    X = X.mask(is_odd, odd)

    fitted = NaiveBayes(kinds=kinds).fit(X, y)
    assert list(fitted.kinds_.values())[1:] == ["binned", "binned", "ignore", "categorical"]
    numbers = NaiveBayes(kinds=kinds).fit(clean.mask(is_odd[:, :3]), y)
    for name, edges in numbers.bin_edges_.items():
        same(fitted.bin_edges_[name], edges)
    for j, name in enumerate(writers):
        n_present = fitted._state.terms[j].rows_present((0, 1, 2)).sum()
        assert n_present == (~X[name].isin(["", "?"])).sum()

    order, frame = rng.permutation(256), X.assign(y=y)
    batches = [frame.iloc[rows] for rows in np.array_split(order, rng.integers(2, 40))]
    in_batches = NaiveBayes(kinds=kinds)
    for rows in np.array_split(order, 16):
        in_batches.partial_fit(X.iloc[rows], y[rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nbfast._large.sample.SAMPLE_ROWS", n_sampled)
        patch.setattr("nbfast._large.sample._LEAST_OF_A_CLASS", 1)
        models = [
            NaiveBayes(kinds=kinds).fit_batches(batches, "y"),
            nbfast.dask.fit(NaiveBayes(kinds=kinds), dd.from_pandas(frame, npartitions=5), "y"),
        ]
    stream = streamed(X.iloc[order].to_dict("records"), y[order], NaiveBayes(kinds=kinds))
    for model in (*models, in_batches, stream):
        assert model.kinds_ == fitted.kinds_
        close(model.predict_proba(X), fitted.predict_proba(X))

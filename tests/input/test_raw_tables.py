"""Tables as people have them: numbers and dates as strings, other spellings, identifiers."""

import csv
import datetime
import datetime as dt
import io
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import close, empirical, refused, same

import nbfast
from nbfast import CellError, NaiveBayes
from nbfast._input.notation import DECIMAL_NUMBERS, Notation
from nbfast._kernels.encode.factorize import parse_usual_strings


def fit(values, y="AABB", **params):
    return empirical(**params).fit([{"x": value} for value in values], list(y))


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()


def answer(model, row):
    """P(A), on which a batch, the scorer, a stream and a loaded model must agree."""
    row = row if isinstance(row, dict) else {"x": row}
    stream = pickle.loads(pickle.dumps(model)).decay(1)
    singly = (stream, model.scorer(strict=True), nbfast.load(io.BytesIO(saved(model))))
    (found,) = {each.predict_proba_one(row)["A"] for each in singly}
    assert found == model.predict_proba([row])[0, 0]
    return found


def test_case_65_numbers_as_strings():
    model = NaiveBayes().fit([{"x": x} for x in ("20", "22", "60", "62", "?")], list("AABBA"))
    close([answer(model, "61"), answer(model, 61)], [2 / 5, 2 / 5])
    assert model.kinds_ == {"x": "binned"}


@pytest.mark.parametrize(
    ("dressed", "bare"),
    [
        (["$950", "$980", "$1,200", "$12,400"], [950, 980, 1200, 12400]),
        (["1,5", "2,25", "9", "10,5"], [1.5, 2.25, 9, 10.5]),
        (["9%", "10%", "80%", "100%"], [9, 10, 80, 100]),
        (["9 mg", "12 MG", "80mg", "100 mg."], [9, 12, 80, 100]),
        (["-$5", "$-4", "\u22123", "+.5"], [-5, -4, -3, 0.5]),
        (["($1,200)", "(7.50)", "$3", "$1,300"], [-1200, -7.5, 3, 1300]),
        (["1.200,50 €", "1.300 €", "2\u202f000,5 €", "3,25 €"], [1200.5, 1300, 2000.5, 3.25]),
        (["1,20,000", "1'300", "\uff11\uff12", " 1E3 "], [120000, 1300, 12, 1000]),
    ],
)
@pytest.mark.parametrize("kinds", [None, "gaussian"])
def test_case_66_numbers_in_dress(dressed, bare, kinds):
    model, clean = fit(dressed, kinds=kinds), fit(bare, kinds=kinds)
    same(model.table("x").values, clean.table("x").values)
    assert [answer(model, x) for x in dressed] == [answer(clean, x) for x in bare]


@pytest.mark.parametrize(
    "values",
    [
        ["007", "7", "08", "8"],
        ["1st", "2nd", "3rd", "4th"],
        ["1.2.3", "1.10.12", "2.0.1", "2.1.10"],
        ["1-5", "6-10", "11-20", "21+"],
    ],
)
def test_codes_stay_levels(values):
    assert fit(values).table("x").levels == sorted(values)


def test_case_67_strings_in_a_request():
    rows = [{"age": age, "member": age > 30} for age in (20, 22, 39, 62)]
    model = empirical().fit(rows, list("AABB"))
    for key, text, value in [
        ("age", "39", 39), ("age", " 3.9e1", 39), ("age", "", None), ("age", "N/A", None),
        ("member", "true", True), ("member", " FALSE", False), ("member", "", None),
    ]:  # fmt: skip
        assert answer(model, {key: text}) == answer(model, {key: value})
    for call in (model.predict_one, lambda row: model.learn_one(row, "A")):
        with refused(model, "'age' holds '39 or so'.*kinds", CellError) as _:
            call({"age": "39 or so"})
    learnt = pickle.loads(pickle.dumps(model)).learn_one({"age": "25", "member": "true"}, "B")
    assert saved(learnt) == saved(model.learn_one({"age": 25, "member": True}, "B"))


def test_a_marker_is_one_as_a_string_too():
    model = fit(["-999", "1", "2", " -999.0"], missing_values=[-999])
    assert len(model.table("x")) == 2
    assert answer(model, "-999") == answer(model, None)
    model = fit(["p", " ?", "q", "q"], missing_values=["?"], missing="level")
    assert answer(model, "? ") == answer(model, " ") == answer(model, None) != 0.5


def test_case_68_a_level_spelt_otherwise():
    close(answer(fit(["red", "red", "blue", "blue"]), "Red "), 3 / 4)
    model = fit(["red", "RED", "blue", "blue"])
    close([answer(model, x) for x in ("Red ", "RED", "red")], [3 / 4] * 3)
    model.learn_one({"x": "BLUE"}, "B").partial_fit([{"x": " Blue"}], ["B"])
    assert model.table("x").levels == ["blue", "red"]
    model.forget([{"x": "bLUE"}] * 2, ["B"] * 2)
    close(answer(model, "Red "), 3 / 4)
    assert b"RED" not in saved(model.forget([{"x": "red"}] * 2, ["A"] * 2))


def test_a_declared_kind_keeps_spellings_apart():
    model = fit(["red", "RED", "blue", "blue"], kinds="categorical")
    assert len(model.table("x")) == 3
    assert answer(model, "Blue") == answer(model, "blue")
    assert answer(model, "Red") == answer(model, None) != answer(model, " RED")


@pytest.mark.parametrize("pairs", [None, [("x", "z")]])
def test_case_69_case_that_matters(pairs):
    if pairs:
        pytest.importorskip("scipy")
    rows, y = (
        [{"x": x, "z": z} for x in ("AA", "Aa", "aa") for z in "pq"] * 25,
        [0, 0, 1, 1, 2, 2] * 25,
    )
    model = NaiveBayes(pairs=pairs).fit(rows, y)
    for each in (model, model.empty().partial_fit(rows, y), nbfast.load(io.BytesIO(saved(model)))):
        assert each.table("x").levels == ["AA", "Aa", "aa"]
        assert each.score(rows, y) == 1


def test_a_final_period_after_a_letter_is_padding():
    model, clean = fit(["own", "own.", "rent", "Rent."]), fit(["own", "own", "rent", "rent"])
    same(model.table("x").values, clean.table("x").values)
    assert answer(clean, "OWN. ") == answer(clean, "own") != answer(clean, "own..")
    model = fit("pqrs", [">50K", ">50K.", "<=50K", "<=50K"])
    assert model.classes_.tolist() == ["<=50K", ">50K"]
    assert model.score([{"x": "r"}], ["<=50K."]) == 1


def test_case_70_labels_spelt_otherwise():
    model = fit("pqrs", ["yes", "yes ", "no", "no"])
    assert model.classes_.tolist() == ["no", "yes"]
    model.learn_one({"x": "p"}, " no").merge(fit("p", ["caf\u00e9"]))
    assert model.merge(fit("pq", ["yes\n", "no"])).class_count_.tolist() == [4, 3]
    assert fit("pq", ["caf\u00e9", "cafe\u0301"]).class_count_.tolist() == [2]
    assert model.score([{"x": "q"}], ["YES "]) == 1
    assert fit("pq", [0, 1]).score([{"x": "q"}], ["1"]) == 1
    for call in (
        lambda: model.fit([[0]] * 4, ["yes", "Yes", "no", "no"]),
        lambda: model.learn_one({"x": "p"}, "Yes"),
        lambda: model.merge(fit("p", ["Yes"])),
    ):
        with refused(model, "differ only in letter case"):
            call()
    with refused(model, "label is missing in row 1"):
        model.fit([[0], [1]], ["yes", " "])
    assert len(NaiveBayes().partial_fit([[0], [1]], ["a", "A"], ["a", "A"]).classes_) == 2
    assert len(nbfast.GaussianNB().fit([[0], [1], [2]], ["a", "A", "a "]).classes_) == 3
    labels = pytest.importorskip("pandas").Series(["a", "A"], dtype="category")
    assert len(NaiveBayes().fit([[0], [1]], labels).classes_) == 2


@pytest.mark.parametrize("name", ["PLAN", " plan", "\ufeffplan"])
def test_case_71_a_name_spelt_otherwise(name):
    rows = [{"plan": plan, "other": 1} for plan in "ppqq"]
    model = empirical().fit(rows, list("AABB"))
    close(answer(model, {name: "q"}), 1 / 4)
    close(model.predict_proba([{name: "p", "plan": "q"}])[0, 0], 1 / 4)
    with pytest.raises(ValueError, match="could be the column 'plan'"):
        model.predict_one({name: "p", "Plan": "q"})
    mixed = empirical().fit([*rows[:2], {name: "q", "other": 1}], list("AAB"))
    assert mixed.learn_one({name: "q", "other": 1}, "B").kinds_ == model.kinds_
    close(answer(mixed, {"plan": "q"}), 1 / 4)
    frame = pytest.importorskip("pandas").DataFrame({"OTHER": [1], name: ["q"]})
    close(model.predict_proba(frame)[0, 0], 1 / 4)


def test_keys_that_one_row_has_together_stay_apart():
    assert list(NaiveBayes().fit([{"x": 1, "X": 2}, {"X": 3}], [0, 1]).kinds_) == ["x", "X"]


def test_case_72_a_level_as_number_and_string():
    close(answer(fit(["K", "K", 7, 7]), "7"), 1 / 4)
    model = fit(["K", "K", "7", "7"])
    close([answer(model, x) for x in (7, 7.0, 8)], [1 / 4, 1 / 4, 1 / 2])
    assert model.partial_fit([{"x": 7}, {"x": 8}], ["B", "B"]).table("x").levels == ["7", "8", "K"]


DAYS = [dt.date(2031, *day) for day in ((1, 13), (1, 14), (3, 20), (3, 21), (4, 1))]
DATE_FORMS = [
    lambda day: day,
    np.datetime64,
    lambda day: dt.datetime.combine(day, dt.time(2), dt.timezone(dt.timedelta(hours=2))),
    *(
        lambda day, layout=layout: day.strftime(layout)
        for layout in [
            "%Y-%m-%d",
            "%d/%m/%Y",
            "%m/%d/%y",
            "%b %d %Y",
            "%d-%b-%y",
            "%d.%m.%Y 00:00",
            "%B %d, %Y 12:00 AM",
            "%Y-%m-%dT01:30:00.000+01:30",
            "%Y/%m/%d",
            "%Y%m%dT000000Z",
        ]
    ),
]


@pytest.mark.parametrize("form", DATE_FORMS)
def test_case_73_dates(form):
    model = fit(map(form, DAYS[:4]))
    close([answer(model, x) for x in (form(DAYS[4]), DAYS[4], "2031-04-01")], [1 / 3] * 3)
    assert model.table("x").levels[:2] == ["(-inf, 2031-01-13]", "(2031-01-13, 2031-02-15]"]
    assert model.learn_one({"x": form(DAYS[4])}, "B").class_count_.sum() == 5
    with pytest.raises(CellError, match="column 'x'"):
        model.predict_one({"x": 20310401})
    with pytest.raises(ValueError, match="dates"):
        nbfast.export.to_c(model)


def test_dates_and_durations_in_every_library():
    pd, pl, pa = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))
    spans = [day - DAYS[0] for day in DAYS]
    times = [dt.time(day.month, day.day) for day in DAYS]
    data = {"day": [*DAYS, None], "span": [*spans, None], "time": [*times, None]}
    frame = pd.DataFrame(data)
    moments = pd.to_datetime(frame["day"])
    tables = [
        frame,
        frame.assign(day=moments),
        frame.assign(day=moments.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        frame.assign(day=moments.dt.to_period("D")),
        pl.DataFrame(data),
        pa.table(data),
        pa.table(frame.assign(day=moments)),
    ]
    rows = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    y = list("AABBBA")
    expected = NaiveBayes().fit(rows, y).predict_proba(rows)
    assert len(set(expected[:, 0])) > 2
    for table in tables:
        model = NaiveBayes().fit(table, y)
        same(model.predict_proba(table), expected)
        same(model.predict_proba(rows), expected)
    assert model.predict_proba_one({"time": "3:20"}) == model.predict_proba_one({"time": times[2]})
    with pytest.raises(CellError, match="holds numbers, but was fitted on dates"):
        model.predict(np.zeros((1, 3)))


def test_case_74_dates_that_could_be_either():
    with pytest.raises(CellError, match=r"'01/02/2031'.*pandas.to_datetime"):
        fit(["01/02/2031", "03/04/2031", "05/06/2031", "07/08/2031"])
    model = fit(DAYS[:4])
    assert answer(model, "20/03/2031") == answer(model, "03/20/2031") == answer(model, DAYS[2])
    with pytest.raises(CellError, match="not a date"):
        model.predict_one({"x": "01/02/2031"})


@pytest.mark.parametrize("word", ["cheap pills and much more {}", "这部电影真的非常好看{}"])
def test_case_75_sentences(word):
    texts, y = [word.format(i % 7) * (1 + i % 2) for i in range(30)], "AB" * 15
    assert fit(texts, y).kinds_ == {"x": "ngrams"}
    assert answer(fit(texts, y), texts[0]) == answer(fit(texts, y, kinds={"x": "ngrams"}), texts[0])


def test_case_76_identifiers():
    names = ["", "Unnamed: 0", "index", "ID", "user_id", "PassengerId", "paid", "grid"]
    rows = [{"mail": f"p{i}@example.org", **dict.fromkeys(names, i)} for i in range(99)]
    model = NaiveBayes().fit(rows, np.arange(99) < 50).learn_one(rows[0] | {"mail": "x@y"}, True)
    kept = [
        name
        for name, kind in nbfast.load(io.BytesIO(saved(model))).kinds_.items()
        if kind != "ignore"
    ]
    assert kept == ["paid", "grid"]
    assert b"@" not in saved(model)[: saved(model).index(b'"notations"')][32:]
    assert model.predict([{"paid": 3, "grid": 3, "mail": object()}]).tolist() == [True]
    assert NaiveBayes().fit(rows[:19], [0] * 19).kinds_["mail"] == "categorical"
    grouped = NaiveBayes().fit(rows, [0] * 99, np.arange(99) + 5)  # whose weights are copies
    assert grouped.kinds_["mail"] == "categorical"


def test_a_stream_that_begins_with_a_marker():
    values, model = ["?", "NA", "20", "22", "60", "62"], empirical()
    for value, label in zip(values, "ABAABB", strict=True):
        model.learn_one({"x": value}, label)
    assert answer(model, "61") == answer(fit(values, "ABAABB"), "61")


def test_models_that_read_a_column_differently_do_not_merge():
    for first, second in [
        (["1 kg"] * 4, ["1 lb"] * 4),
        (DAYS[:4], [1, 2, 3, 4]),
        (["1%"] * 4, [1] * 4),
    ]:
        with pytest.raises(ValueError, match="read in another way"):
            fit(first).merge(fit(second))
    assert answer(fit([1, 2, 3, 4]).merge(fit(["$1", "$2", "$3", "$4"])), "$1") > 0.5


def write_otherwise(value, column, rng):
    if value is None:
        markers = ["", "?", "NA", "n/a", "-"] if column in ("price", "share", "day") else ["", " "]
        return rng.choice(markers).item()
    text = {
        "price": lambda: f"${value:,.2f}",
        "share": lambda: f"{value} %".replace(".", ","),
        "day": lambda: value.strftime("%d/%m/%Y"),
    }.get(column, lambda: str(value))()
    return rng.choice([text, text.upper(), text.title(), f" {text} "]).item()


@settings(max_examples=12)
@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([{}, {"missing": "level"}, {"pairs": "fit"}, {"ferns": "fit"}]),
)
def test_a_table_written_otherwise_gives_the_clean_model(seed, params):
    pd, pl, pa_csv, _ = map(pytest.importorskip, ("pandas", "polars", "pyarrow.csv", "scipy"))
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, 300)
    clean = [
        {
            "price": float(rng.integers(0, 9000 + 4000 * k) / 4),
            "share": float(rng.integers(0, 40) / 2 + k),
            "day": DAYS[0] + dt.timedelta(int(rng.integers(0, 90 + 30 * k))),
            "town": ["köln", "oslo", "new york", "pisa"][(k + member + rng.integers(2)) % 4],
            "member": bool(member),
        }
        for k, member in zip(y, rng.integers(0, 2, 300), strict=True)
    ]
    clean = [{key: None if rng.random() < 0.1 else x for key, x in row.items()} for row in clean]
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(clean[0])
    writer.writerows([write_otherwise(x, key, rng) for key, x in row.items()] for row in clean)
    text = file.getvalue()
    rows = list(csv.DictReader(io.StringIO(text)))
    expected = NaiveBayes(**params).fit(clean, y).predict_proba(clean)
    readers = (pd.read_csv, pl.read_csv, pa_csv.read_csv)
    for table in (rows, *(read(io.BytesIO(text.encode())) for read in readers)):
        model = NaiveBayes(**params).fit(table, y)
        pieces = model.empty().partial_fit(rows[:99], y[:99]).partial_fit(clean[99:], y[99:])
        for each in (model, nbfast.load(io.BytesIO(saved(model))), pieces):
            close(each.predict_proba(table), expected, 1e-6)
            close(each.predict_proba(clean), expected, 1e-6)
        scorer = model.scorer()
        close([list(scorer.predict_proba_one(row).values()) for row in rows], expected, 1e-6)


def test_dasks_workers_read_as_the_sample_did(monkeypatch):
    dd, pd = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    monkeypatch.setattr("nbfast._large.sample.SAMPLE_ROWS", 90)
    i = np.arange(600)
    frame = pd.DataFrame(
        {
            "price": [f"{n % 7},5" if n < 200 else f"{n % 7}" for n in i],
            "day": [f"{1 + n % 3 + 12 * (n < 200)}/02/2031" for n in i],
            "gene": np.array(["AA", "Aa", "aa"])[i % 3],
            "mail": [f"p{n}@example.org" for n in i],
            "y": i % 3,
        }
    )
    frame.loc[433, "price"] = "ask"
    model = nbfast.dask.fit(NaiveBayes(), dd.from_pandas(frame, npartitions=3), "y")
    whole = NaiveBayes().fit(frame.drop(columns="y"), frame["y"])
    assert model.kinds_ == whole.kinds_
    close(model.predict_proba(frame), whole.predict_proba(frame))


@pytest.mark.parametrize(
    "piece", ["1", "1,", "1,111", " ", "$", "1 ", "jan ", "1:", "-", "e1", "\n"]
)
def test_a_long_cell_is_read_at_once(piece):
    """A parser that took quadratic time would not end."""
    model = fit([f"1{piece * 400_000}1x1", "2", "3", "4 Jan 2031"])
    assert model.table("x").levels[:2] == ["(-inf, 2.5]", "(2.5, inf)"]


@given(
    st.lists(
        st.floats().map(repr) | st.decimals().map(str) | st.text("0123456789.e+-\0", max_size=18)
    )
)
def test_the_kernel_reads_a_number_as_python_does(texts):
    for text, number in zip(texts, parse_usual_strings(texts, DECIMAL_NUMBERS), strict=True):
        assert np.isnan(number) or number == float(text) == Notation().parse(text)
    same(
        parse_usual_strings(["0.1", "-12", "1e-05", "007", 7], DECIMAL_NUMBERS),
        [0.1, -12, 1e-5, np.nan, np.nan],
    )


@given(
    st.datetimes(datetime.datetime(1000, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m-%d-%Y", "%d.%m.%Y"]),
    st.sampled_from(["", " %H:%M", "T%H:%M:%S.%fZ", " %I:%M:%S PM"]),
    st.integers(0, 30),
    st.sampled_from(["", *"0139-:./Z T\0"]),
)
def test_the_kernel_reads_dates_as_the_notation_does(moment, day, clock, at, typo):
    whole = moment.strftime(day + clock)
    texts = [whole, whole[:at], whole[:at] + typo + whole[at + 1 :], whole[:at] + typo + whole[at:]]
    for order in ("", "day first", "month first", "year first"):
        notation = Notation("date", order=order)
        seconds = parse_usual_strings(texts, notation.usual_strings)
        if day[1] == "Y" or order[:1] == day[1]:
            assert not np.isnan(seconds[0])
        for text, found in zip(texts, seconds, strict=True):
            assert np.isnan(found) or found == notation.parse(text)

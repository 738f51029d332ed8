"""Values that are read, counted by their form, or refused: never misread or dropped."""

import datetime as dt
import io
import pickle
import sys

import numpy as np
import pytest
from engines import ENGINES, check, run
from support import close, refused, same, written

import nbfast
from nbfast import CellError, NaiveBayes
from nbfast._input.notation import folded, split_number


def rows_of(values):
    return [{"x": value} for value in values]


def fit(a, b, **params):
    return NaiveBayes(**params).fit(rows_of([*a, *b]), ["A"] * len(a) + ["B"] * len(b))


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()


def share(model, value, label="A"):
    """P(label), on which a batch, a frame, the scorer, a stream and a loaded model must agree."""
    row = {"x": value}
    stream = pickle.loads(pickle.dumps(model)).decay(1)
    singly = (stream, model.scorer(), nbfast.load(io.BytesIO(saved(model))))
    (found,) = {each.predict_proba_one(row)[label] for each in singly}
    k = model.classes_.tolist().index(label)
    assert found == model.predict_proba([row])[0, k] == model.predict_proba([[value]])[0, k]
    return found


def finds(model, value):
    return "A" if share(model, value) > 0.7 else "B" if share(model, value) < 0.3 else None


def same_model(dressed, bare, **params):
    half = len(bare) // 2
    model, clean = (fit(x[:half], x[half:], **params) for x in (dressed, bare))
    assert model.kinds_ == clean.kinds_ == {"x": "binned"}
    same(model.bin_edges_["x"], clean.bin_edges_["x"])
    same(model.predict_proba(rows_of(dressed)), clean.predict_proba(rows_of(bare)))
    return model


def dotted(number):
    return f"{number:,}".replace(",", ".")


@pytest.mark.parametrize(
    ("text", "decimal", "form", "number"),
    [
        ("R$8,000", ".", "r#", 8000), ("<0.5", ".", "<#", 0.5), ("< -0,5", ",", "<#", -0.5),
        ("1.50-", ".", "#", -1.5), ("$(5.00)", ".", "#", -5), ("(5 kg)", ".", "#kg", -5),
        ("-R$ 5", ".", "r#", -5), ("\u20135", ".", "#", -5), ("+5", ".", "#", 5),
        ("12,-", ",", "#", 12), ("Rs.500/-", ".", "rs.#/-", 500), ("id-7", ".", "id-#", 7),
        ("1.50- EUR", ".", "#eur", -1.5), ("5-year", ".", "#-year", 5),
        ("56 m²", ".", "#m2", 56), ("56m2", ".", "#m2", 56), ("10³", ".", "#3", 10),
        ("1\u2019200.5", ".", "#", 1200.5), ("\u0663\u0665", ".", "#", 35),
        ("#5", ".", "\uff03#", 5), ("1,5", ".", "#,#", None), ("3-5 days", ".", "#-#days", None),
        ("1e999", ".", "1e999", None), ("Sem Info.", ".", "seminfo", None),
    ],
)  # fmt: skip
def test_a_form_and_its_number(text, decimal, form, number):
    found = split_number(folded(text), decimal)
    assert (found.form, found.number if found.digits else None) == (form, number)


def test_case_79_a_dot_for_thousands():
    prices = [*range(400, 1000, 20), *range(1000, 4000, 100)]
    model = same_model([f"{dotted(x)} €" for x in prices], prices)
    assert finds(model, 2550) == finds(model, "2.550 €") == "B"
    prices = list(range(900_000, 3_700_000, 100_000))
    same_model(list(map(dotted, prices)), prices)
    same_model(["1.125", "2.250", "3.375", "12.500"], [1.125, 2.25, 3.375, 12.5])
    same_model(["950", "1,250", "2,500", "3,750"], [950, 1250, 2500, 3750])


def test_only_the_columns_own_numbers_show_that_a_dot_marks_thousands():
    eighths = [f"{i / 8:.3f}" for i in range(8, 88)]
    model = fit([*eighths[:40], ">100"], eighths[40:])
    assert share(model, "10.500") == share(model, 10.5) < 0.1
    assert finds(fit(list(range(900, 950)), [f"{i}.100 €" for i in range(1, 50)]), 2100) == "B"
    model = fit(eighths[:40], eighths[40:])
    with refused(model, "may mark thousands"):
        model.learn_one({"x": "950"}, "A")


def test_a_request_must_show_a_mark_that_training_never_did():
    model = fit(["5", "10", "400"], ["900", "950", "980"])
    with pytest.raises(CellError, match=r"'1\.250'"):
        model.predict_one({"x": "1.250"})
    assert share(model, "1,250") == share(model, 1250) != share(model, 1.25)
    assert share(model, "0,5") == share(model, "0.5") == share(model, 0.5)


@pytest.mark.parametrize(
    "dress", ["R${:,}", "USD {:,}", "{} kr.", "单价{}元/平米", "{} m2", "{:,}+"]
)
def test_case_80_letters_around_a_number(dress):
    prices = list(range(500, 6500, 100))
    same_model(list(map(dress.format, prices)), prices)


NUMBERS = [f"{x / 10}" for x in range(10, 101)]


@pytest.mark.parametrize("kinds", [None, "binned", "gaussian"])
def test_case_81_words_among_numbers(kinds):
    model = fit(["<0.5"] * 9, NUMBERS, kinds=kinds, priors="uniform")
    assert (finds(model, "<0.5"), finds(model, "< 0.3"), finds(model, "5.5")) == ("A", "A", "B")
    assert model.explain({"x": "<0.5"}).contributions["x"] > 1
    assert "<#" in model.scorecard().to_dict()["level"]
    assert model.feature_importances_[0] > 0.25
    model = fit(["unknown"] * 10, list(map(str, range(60))), kinds=kinds)
    assert (model.kinds_["x"], finds(model, "Unknown")) == (kinds or "binned", "A")


@pytest.mark.parametrize("n_large", [20, 30, 39])
def test_case_81_another_unit(n_large):
    model = fit(list(map(str, range(100, 1000, 30))), [f"{x}.1k" for x in range(1, n_large + 1)])
    assert [finds(model, x) for x in ("20", 20, 20.0, "45.5k")] == ["A", "A", "A", "B"]
    assert model.predict(np.array([[20.0]] * 9)).tolist() == ["A"] * 9


def test_a_form_is_a_level_beside_the_bins():
    model = fit(["1", "2", "none", "ask"], ["2", "ask", "ask", "<1"])
    table = model.table("x")
    assert table.levels == ["(-inf, 1.5]", "(1.5, inf)", "<#", "ask"]
    close(table.values, np.array([[2, 1], [2, 2], [1, 2], [2, 3]]) / [7, 8])
    assert share(model, sys.float_info.max) == share(model, 2)


@pytest.mark.parametrize("dress", ["{}-", "({})", "$({})", "\u2013{}", "- {} €"])
def test_case_82_minus_signs(dress):
    model = fit([dress.format(f"{x}.50") for x in range(1, 10)], NUMBERS)
    assert [finds(model, x) for x in ("4.75-", -4.75, "$(5.00)", 4.75)] == ["A", "A", "A", "B"]


def test_case_83_a_new_string_in_a_request():
    values = [f"{x},5" for x in range(100)]
    model = fit(values[:50], [*values[50:], "k.A."])
    for call in (model.predict_one, model.scorer().predict_one, lambda row: model.predict([row])):
        for value in ("90.5", "90,5 kg", dt.date(2031, 1, 1)):
            with pytest.raises(CellError, match="column 'x'"):
                call({"x": value})
    model = fit(["1.5"], ["2.5"])
    assert share(model, "tbc") == 0.5
    assert "tbc (unseen)" in repr(model.explain({"x": "tbc"}))
    for row in ({"x": "tbc"}, np.array(["tbc"])):
        with pytest.raises(CellError, match="'tbc'"):
            model.scorer(strict=True).predict_one(row)
    with pytest.raises(CellError, match="'tbc'"):
        fit([1.5], [2.5]).predict_one({"x": "tbc"})
    for batch in (rows_of(["tbc"] * 9), [["tbc"]] * 9):
        with pytest.warns(UserWarning, match="unseen"):
            model.predict(batch)


@pytest.mark.parametrize(("values", "missing"), [(["1", "2"], "level"), (["1", "1"], "auto")])
def test_an_unseen_word_is_no_missing_value(values, missing):
    model = fit(values, [None, "?"], missing=missing)
    close(share(model, "tbc"), 0.5)
    assert share(model, None) == share(model, "?") < 0.5 < share(model, "1")


def test_a_column_that_people_typed_freely_takes_new_oddities():
    numbers = list(map(str, range(300)))
    model = fit([*numbers[:150], "12 or 13"], [*numbers[150:], "7-9"])
    assert share(model, "5 & 6") == 0.5
    with pytest.raises(CellError, match="'1,5'"):
        fit([*numbers[:150], "12 or 13"], [*numbers[150:], "7-9", "0.5"]).predict([["1,5"]])


def test_case_84_codes():
    amounts = list(range(5, 305, 5))
    same_model(["07", *map(str, amounts)], [7, *amounts])
    for codes in (
        ["12345678901234567890", "12345678901234567891"],
        ["02139", "10001", "94110"],
        ["+4930123456", "+4989123457"],
        ["030123", "0891234", "1101"],
        ["C85", "C123"],
    ):
        assert fit(codes, codes).table("x").levels == sorted(codes)
    for value in ("10³", "1½"):
        with pytest.raises(CellError, match="not a number"):
            fit(["1", "2"], ["103", "104"]).predict([[value]])


def test_case_85_lost_zeros():
    model = fit(["02139"] * 3, ["01002"] * 3)
    assert [finds(model, x) for x in (1002, 1002.0, "1002", 2139, 1003)] == [*"BBBA", None]
    assert model.predict(np.array([[1002], [2139]] * 5)).tolist() == ["B", "A"] * 5
    assert model.learn_one({"x": 1002}, "B").table("x").levels == ["01002", "02139"]
    batches = [([[1002], [2139]], ["B", "A"]), ([["01002"], ["02139"], ["K1A"]], list("BAA"))]
    assert NaiveBayes().fit_batches(batches).table(0).levels == ["01002", "02139", "K1A"]
    many = fit([f"0{x}" for x in range(1000, 1400)] * 2, ["02139"] * 3)
    assert finds(many, "2139") == finds(many, "02139")


DAYS = [dt.date(2021, 1, 3) + dt.timedelta(13 * i) for i in range(51)]
MONTHS = [dt.date(2021 + i // 12, 1 + i % 12, 1) for i in range(30)]
TIMES = [dt.time(i % 24, 20) for i in range(24)]
JUNE = [dt.date(2023, 6, day) for day in range(1, 11)]
BIRTHS = [dt.date(1940 + i, 1 + i % 12, 13 + i % 13) for i in range(58)]


@pytest.mark.parametrize(
    ("values", "layout"),
    [
        (MONTHS, "%Y-%m"), (MONTHS, "%m/%Y"), (MONTHS, "%B %Y"), (MONTHS, "%Y年%m月"),
        (TIMES, "%H:%M"), (TIMES, "%I:%M %p"), (DAYS, "%A, %B %d, %Y"), (DAYS, "%a %d/%m/%Y"),
        (DAYS, "%Y年%m月%d日"), (DAYS, "%Y_%m_%d"), (DAYS, "%d-%m-%Y 00.00"), (JUNE, "%d.%m.%Y"),
        (DAYS, "%a, %d %b %Y 01:00:00 +0100"),
    ],
)  # fmt: skip
def test_case_86_dates(values, layout):
    same_model([written(value, layout) for value in values], values)


@pytest.mark.parametrize(
    ("days", "layout"),
    [
        (DAYS, "%y-%m-%d"),
        (DAYS, "%d-%m-%y"),
        (DAYS, "%y-%b-%d"),
        (BIRTHS, "%d/%m/%y"),
        (BIRTHS, "%m/%d/%y"),
    ],
)
def test_case_87_two_digit_years(days, layout):
    same_model([day.strftime(layout) for day in days], days)


@pytest.mark.parametrize("layout", ["%d-%b-%y", "%d.%m.%y"])
@pytest.mark.parametrize("shift", [0, 14, -1])
def test_a_monthly_series_has_its_year_last(layout, shift):
    days = [dt.date(2015 + i // 12, 1 + i % 12, 1) + dt.timedelta(shift) for i in range(120)]
    same_model([day.strftime(layout) for day in days], days)


def test_a_word_among_dates_is_a_level():
    model = fit(["never"] * 9, [day.isoformat() for day in DAYS])
    assert (finds(model, "Never"), finds(model, DAYS[3])) == ("A", "B")
    assert share(model, "soon") == share(model, None)


def test_case_88_phrases():
    a, b = ([f"{words} {i}" for i in range(30)] for words in ("CARD GROCER", "DEBIT ENERGY"))
    model = fit(a, b)
    assert (model.kinds_, finds(model, "DEBIT ENERGY 99")) == ({"x": "ngrams"}, "B")
    rows = [{"x": x, "other": 1} for x in a + b]
    model = NaiveBayes().fit(rows, ["A"] * 30 + ["B"] * 30)
    assert (model.kinds_["x"], model.predict_one({"x": "DEBIT ENERGY 99"})) == ("text", "B")
    assert b"grocer 1" not in saved(model).lower()
    assert NaiveBayes().fit(rows, ["A", "B"] * 30).kinds_["x"] == "ignore"
    with pytest.raises(ValueError, match=r"no column is left.*'x'.*kinds"):
        NaiveBayes().fit(rows_of(a + b), ["A", "B"] * 30)


def test_case_88_short_queries(data_folder):
    pd = pytest.importorskip("pandas")
    path = next(data_folder.rglob("clinc150.*"))
    frame = pd.read_csv(path, sep="\t", quoting=3, keep_default_na=False)
    frame = frame[frame["text"].str.split().str.len() <= 5]
    train, test = frame[np.arange(len(frame)) % 3 > 0], frame[::3]
    model = NaiveBayes().fit(train[["text"]], train["label"])
    assert model.score(test[["text"]], test["label"]) > 0.7


@pytest.mark.parametrize(
    "name", ["RowNumber", "row_number", "Row.Names", "__index_level_0__", "column00", "column0"]
)
def test_case_89_an_index_is_an_identifier(name):
    rows = [{name: i, "rows": i} for i in range(200)]
    assert NaiveBayes().fit(rows, np.arange(200) < 100).kinds_ == {name: "ignore", "rows": "binned"}


def test_case_89_addresses_that_sometimes_repeat():
    mails = [f"p{i}@example.org" for i in [*range(850), *range(150)]]
    model = NaiveBayes().fit([{"mail": mail, "k": 1} for mail in mails], [0, 1] * 500)
    assert model.kinds_["mail"] == "ignore"
    assert b"example.org" not in saved(model)


def test_case_92_spelling():
    model = fit(["Built-up  Area"] * 3, ["it\u2019s\ta plot"] * 3)
    assert (finds(model, "Built-up Area"), finds(model, "It's a  plot")) == ("A", "B")
    many = fit([f"Built-up  Area {i}" for i in range(1100)], ["plot"] * 3, kinds="categorical")
    assert share(many, "built-up area 7") == share(many, "Built-up  Area 7") != share(many, None)
    rows = [{"FICO.Range": [None, "low", "high"][i and 1 + i % 2], "k": i % 3} for i in range(40)]
    model = NaiveBayes().fit(rows, [0, 1] * 20)
    for key in ("FICO_Range", "fico range", "FicoRange"):
        assert model.predict_proba_one({key: "high", "k": 0})[1] > 0.9
    for call in (model.predict_one, model.explain, lambda row: model.learn_one(row, 1)):
        with refused(model, r"'FICO.Rnage'.*'FICO.Range'"):
            call({"FICO.Rnage": "high", "k": 0})


def test_names_that_are_meant_to_differ_stay_apart():
    names = ["c", "c#", "c++", "x1.5", "x15", "week1", "week2", "w[1]", "w[-1]", "sales", "sales%"]
    model = NaiveBayes()
    for i, name in enumerate(names):
        model.learn_one({name: i}, i % 2)
    assert list(model.kinds_) == names
    both = NaiveBayes().fit([{"a.b": 1, "a_b": 2}, {"a.b": 2, "a_b": 1}], [0, 1])
    assert both.predict_one({"A_B": 1, "A.B": 2}) == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_case_93_exports_know_the_usual_spellings(engine):
    rows = [{"x": x, "zip": z} for x in ("Light blue", "red", "Inc.") for z in ("01002", "02139")]
    model = NaiveBayes().fit(rows * 2 + rows[:3], [0, 1, 1, 2, 2, 2] * 2 + [0, 1, 1])
    changes = [str.upper, str.lower, str.title, lambda x: x.lstrip("0")]
    changes += [] if engine == "onnx" else [" {}\t".format, lambda x: x.rstrip(".") + "."]
    changed = [{key: change(x) for key, x in row.items()} for change in changes for row in rows]
    check(model, changed, engine)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("params", [{}, {"missing": "level"}, {"pairs": [("x", "z")]}])
def test_case_93_exports_read_the_training_table(engine, params):
    if "pairs" in params:
        pytest.importorskip("scipy")
    values = ["1", " 2.5 ", "-3e0", "?", "N/A", " ", "5more", "Unknown", "<0.5", "N/A.", "4", "7"]
    values += list(map(str, range(10, 30)))
    rows = [{"x": values[i % 32], "z": values[i % 5]} for i in range(160)]
    model = NaiveBayes(**params).fit(rows, [i % 32 % 3 for i in range(160)])
    assert model.kinds_ == {"x": "binned", "z": "binned"}
    check(model, [*rows[:32], {"x": "UNKNOWN", "z": "na"}], engine)
    check(
        NaiveBayes(kinds="gaussian").fit([[x] for x in values[:5]], [0, 1, 0, 1, 0]),
        [{0: x} for x in values[:5]],
        engine,
    )
    if engine in ("sqlite", "c"):
        assert run(model, [{"x": "1 kg", "z": "1"}], engine)[0] == [None]


@pytest.mark.parametrize("dress", ["{} cc", "${}", "{},5", "{:,}"])
def test_case_93_an_export_that_would_differ_is_refused(dress):
    values = list(map(dress.format, range(800, 2000, 20)))
    models = [fit(values[:30], values[30:])]
    if dress in ("${}", "{:,}"):
        models.append(fit([1], [2]).learn_one({"x": values[-1]}, "B"))
    for model in models:
        for export in (nbfast.export.to_c, lambda model: nbfast.export.to_sql(model, "t")):
            with pytest.raises(ValueError, match=r"column 'x'.*convert it to numbers"):
                export(model)


def test_case_94_rounding():
    batches = [(np.array([[2**60 + 1], [2**60 + 3]]), [0, 1]), (np.array([[0.5]]), [1])]
    model = NaiveBayes(kinds={0: "categorical"}).fit_batches(batches)
    assert model.table(0).levels == [0.5, 2**60 + 1, 2**60 + 3]
    spans = np.array([[100], [900]], "m8[ns]")
    model = NaiveBayes().fit(spans, [0, 1])
    assert model.predict(spans).tolist() == [0, 1]
    assert model.table(0).levels[0] == "(-inf, 0:00:00.000000500]"
    assert model.predict_one(["0:00:00.000000900"]) == 1
    pd = pytest.importorskip("pandas")
    assert model.predict([[pd.Timedelta(100)], [pd.Timedelta(900)]]).tolist() == [0, 1]


def lab_table(n_rows=600):
    """The class goes by whether a value is a bound, and by another column."""
    rng = np.random.default_rng(0)
    is_bound, side = rng.random((2, n_rows)) < 0.5
    values = np.where(is_bound, "<0.5", rng.integers(1, 900, n_rows).astype(str)).tolist()
    values[::50] = ["lost"] * len(values[::50])
    return [
        {"x": x, "z": "pq"[z]} for x, z in zip(values, side.tolist(), strict=True)
    ], is_bound ^ side


@pytest.mark.parametrize("params", [{"pairs": "fit"}, {"ferns": "fit"}])
def test_forms_join_pairs_and_ferns(params):
    pytest.importorskip("scipy")
    rows, y = lab_table()
    model = NaiveBayes(**params).fit(rows, y)
    assert model.score(rows, y) > 0.95
    if model.ferns_:
        assert any(("x", "==", "<#") in fern.tests for fern in model.ferns_)
    else:
        assert ("<#", "p") in model.table(("x", "z")).levels
    expected, again = model.predict_proba(rows), model.empty()
    for row, label in zip(rows, y.tolist(), strict=True):
        again.learn_one(row, label)
    for each in (again, nbfast.load(io.BytesIO(saved(model)))):
        close(each.predict_proba([list(row.values()) for row in rows]), expected)
    same([list(model.scorer().predict_proba_one(row).values()) for row in rows], expected)
    assert model.predict_proba_one({"x": "tbc", "z": "p"}) == model.predict_proba_one({"z": "p"})
    for engine in ("c", "onnx"):
        check(model, rows[:60], engine)


@pytest.mark.parametrize("kinds", [None, {"x": "gaussian"}])
@pytest.mark.parametrize("missing", ["skip", "level"])
def test_forms_add_and_subtract(kinds, missing):
    rows, y = lab_table(200)
    rows[3]["x"] = None
    whole = NaiveBayes(kinds=kinds, missing=missing).fit(rows, y)
    expected = whole.predict_proba(rows)
    halves = [whole.empty().partial_fit(rows[x], y[x]) for x in (slice(99), slice(99, None))]
    close(halves[0].merge(halves[1]).predict_proba(rows), expected)
    whole.learn_one({"x": "ask Ann", "z": "p"}, True)
    assert b"askann" in saved(whole)
    close(whole.forget([{"x": "ask ann", "z": "p"}], [True]).predict_proba(rows), expected)
    assert b"ann" not in saved(whole).lower()
    same([list(whole.predict_proba_one(row).values()) for row in rows], whole.predict_proba(rows))
    with refused(whole, "not all learnt"):
        whole.forget([{"x": "ask Bob", "z": "p"}], [True])
    odds = whole.contributions(rows, True, False).sum(axis=1)
    close(odds, np.log(expected[:, 1] / expected[:, 0]))

"""Seeded programs whose every result is recorded, to show that a refactoring changes none.

    python tests/recorded.py record before.json    # on the code as it was
    python tests/recorded.py compare before.json   # after each step

A record holds a digest of each result's bytes, and the text of each error and warning. It depends
on the platform's maths library and on NumPy, so it is made where it is used and is never committed.
"""

import hashlib
import json
import pickle
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

import nbfast

N_PROGRAMS = 360
ROW_COUNTS = [7, 60, 400, 400, 5_000, 80_000]
WORDS = ["red", "green", "blue", "fast", "slow", "cheap", "dear", "new", "old", "naïve"]
TABLE_SETTINGS = [
    {},
    {"alpha": 0},
    {"smoothing": "good-turing"},
    {"missing": "level"},
    {"binning": "quantile"},
    {"binning": "uniform"},
    {"kinds": {"height": "gaussian"}},
    {"kinds": {"colour": "ngrams"}},
    {"feature_weights": "fit"},
    {"pairs": "fit"},
    {"ferns": "fit"},
]
MATRIX_MODELS = ["MultinomialNB", "ComplementNB", "BernoulliNB", "CategoricalNB", "GaussianNB"]


def pick(rng, options):
    return options[rng.integers(len(options))]


def table_case(rng, class_ids):
    """Return a NaiveBayes, a table for it, and a copy of that table with a bad value."""
    n_rows = len(class_ids)
    columns = {
        "height": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(class_ids, 2)),
        "income": rng.lognormal(class_ids / 3, 2),
        "children": rng.poisson(1 + class_ids % 3),
        "colour": [WORDS[i % 6] for i in class_ids + rng.integers(0, 3, n_rows)],
        "dose": ["<0.5" if x < 0.5 else f"{x:.1f}" for x in rng.gamma(1 + class_ids % 4, 3)],
        "note": [" ".join(WORDS[i] for i in row) for row in rng.integers(0, 10, (n_rows, 6))],
    }
    if rng.random() < 0.5:  # A model without text can be exported.
        del columns["note"]
    as_table = pick(rng, [pd.DataFrame, pl.DataFrame, lambda x: pl.DataFrame(x).to_dicts()])
    spoilt = columns | {"income": np.where(np.arange(n_rows) == 3, np.inf, columns["income"])}
    return nbfast.NaiveBayes(**pick(rng, TABLE_SETTINGS)), as_table(columns), as_table(spoilt)


def matrix_case(rng, class_ids):
    """Return any model, a matrix for it, and a copy of that matrix with a bad value."""
    name = pick(rng, [*MATRIX_MODELS, "NaiveBayes"])
    rates = rng.gamma(1, 1, (class_ids.max() + 1, pick(rng, [1, 5, 40])))
    values = rng.poisson(rates[class_ids]).astype(pick(rng, ["u1", "i8", "f4", "f8", ">f8"]))
    spoilt = values.astype(float)
    spoilt[3, -1] = pick(rng, [np.nan, np.inf, -1, 0.5])
    layouts = [np.ascontiguousarray, np.asfortranarray]
    if name in MATRIX_MODELS[:3] and values.dtype.isnative:
        layouts += [sparse.csr_array, sparse.csc_array]
    layout = pick(rng, layouts)
    model = getattr(nbfast, name)(n_jobs=pick(rng, [None, 2]))
    if name != "GaussianNB":
        model.set_params(alpha=pick(rng, [1.0, 0.3, 0]))
    return model, layout(values), layout(spoilt)


def steps_of(seed):
    """Return the calls of one program by name, in the order in which they are to run."""
    rng = np.random.default_rng(seed)
    make_case = pick(rng, [table_case, matrix_case, matrix_case])
    n_rows = pick(rng, ROW_COUNTS[:-1] if make_case is table_case else ROW_COUNTS)
    class_ids = rng.integers(0, pick(rng, [2, 3, 12]), n_rows)
    y = pick(rng, [class_ids, class_ids * 7 - 3, np.char.add("class ", class_ids.astype(str))])
    weights = pick(rng, [None, None, rng.integers(1, 4, n_rows), rng.random(n_rows)])
    model, X, spoilt = make_case(rng, class_ids)
    half = n_rows // 2
    batches = [(X[:half], y[:half]), (X[half:], y[half:])]
    row = X[0] if isinstance(X, list | np.ndarray) else X[:1]

    def unfitted():
        return type(model)(**model.get_params())

    return {
        "fit on a bad value": lambda: unfitted().fit(spoilt, y).predict_proba(X[:5]),
        "fit": lambda: model.fit(X, y, weights).classes_,
        "predict": lambda: model.predict(X),
        "predict_proba": lambda: model.predict_proba(X),
        "predict_joint_log_proba": lambda: model.predict_joint_log_proba(X[:50]),
        "predict a bad value": lambda: model.predict(spoilt),
        "scorer": lambda: model.scorer().predict_proba_one(row),
        "explain": lambda: model.explain(row).contributions,
        "scorecard": lambda: str(model.scorecard()),
        "to_sql": lambda: nbfast.export.to_sql(model, "rows"),
        "to_c": lambda: nbfast.export.to_c(model),
        "pickle": lambda: pickle.loads(pickle.dumps(model)).predict_proba(X[:50]),
        "learn_one": lambda: model.learn_one(row, y[1]).predict_proba_one(row),
        "partial_fit": lambda: model.partial_fit(*batches[0]).predict_proba(X[:50]),
        "forget": lambda: model.forget(*batches[0]).predict_proba(X[:50]),
        "merge": lambda: model.merge(model.empty().partial_fit(*batches[1])).predict_proba(X[:50]),
        "decay": lambda: model.decay(0.5).predict_proba(X[:50]),
        "fit_batches": lambda: unfitted().fit_batches(batches).predict_proba(X[:50]),
    }


def outcome_of(step):
    """Return a digest of what a call returns, or its error, followed by its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = step()
        except (ValueError, TypeError) as error:
            outcome = f"{type(error).__name__}: {error}"
        else:
            if isinstance(result, np.ndarray):
                is_plain = result.dtype != object
                result = result.dtype, result.shape, result.tobytes() if is_plain else list(result)
            outcome = hashlib.sha256(repr(result).encode()).hexdigest()[:16]
    return [outcome, *(str(warning.message) for warning in caught)]


def run_programs():
    return {
        f"{seed}: {name}": outcome_of(step)
        for seed in range(N_PROGRAMS)
        for name, step in steps_of(seed).items()
    }


def main(command, path):
    if command == "record":
        with open(path, "w", encoding="utf-8") as file:
            json.dump(run_programs(), file, indent=0)
        return 0
    with open(path, encoding="utf-8") as file:
        before = json.load(file)
    after = run_programs()
    changed = sorted(key for key in before | after if before.get(key) != after.get(key))
    for key in changed:
        print(f"{key}\n    was {before.get(key)}\n    is  {after.get(key)}")
    print(f"{len(changed)} of {len(after)} results differ")
    return 1 if changed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

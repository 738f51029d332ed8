"""Writes a new format version's files: python tests/saved/make.py [FOLDER]

Each version's folder is written once and never changed, because it stands for users' files.
With a FOLDER, the files go there, for another platform to open. The data is invented.
"""

import datetime
import json
import pickle
import sys
from pathlib import Path

import numpy as np
from sklearn.naive_bayes import MultinomialNB

import nbfast
from nbfast._model.model_file import VERSION

COUNTS = [[2, 1, 0], [3, 0, 1], [0, 1, 4], [1, 2, 2], [0, 4, 1], [1, 3, 0]]
LABELS = ["a", "a", "b", "b", "c", "c"]
TABLE = [
    {
        "level": ["red", "grün", "?"][i % 3],
        "code": 2**60 + i % 4,
        "few": i % 5,
        "many": i * 0.37 % 29 + 9 * (i % 2),
        "cut": i % 11,
        "real": i % 7 + i % 2 / 2,
        "note": ["cheap pills", "lunch today", "午饭 plans"][i % 2 + (i % 5 == 0)],
        "skipped": "x",
        "blank": None,
    }
    for i in range(300)
]
KINDS = {"code": "categorical", "real": "gaussian", "note": "text", "skipped": "ignore"}
MESSAGES = ["cheap cheap pills", "lunch today", "lunch plans"]


def examples():
    """Each model's name, the model, and rows and labels to try it on."""
    for model in (
        nbfast.CategoricalNB(min_categories=6),
        nbfast.MultinomialNB(alpha=[0.5, 1, 2]),
        nbfast.ComplementNB(norm=True),
        nbfast.BernoulliNB(binarize=1.5, class_prior=[0.2, 0.3, 0.5]),
        nbfast.GaussianNB(var_smoothing=0.01),
    ):
        yield type(model).__name__, model.fit(COUNTS, LABELS, np.arange(1, 7) / 2), COUNTS, LABELS
    y = [i % 2 == 0 for i in range(300)]
    table = nbfast.NaiveBayes(
        kinds=KINDS, binning={"cut": [2, 6]}, missing_values=["?"], feature_weights="fit"
    )
    yield "table", table.fit(TABLE, y), TABLE[:6], y[:6]
    yield "empty", table.empty(), TABLE[:6], y[:6]
    gappy = [
        {key: x for j, (key, x) in enumerate(row.items()) if (i + j) % 4}
        for i, row in enumerate(TABLE)
    ]
    gaps = nbfast.NaiveBayes(kinds=KINDS, missing="level")
    yield "gaps", gaps.fit(gappy, y), gappy[:6], y[:6]
    crossed = [(row["few"] < 2) ^ (row["level"] == "red") for row in TABLE]
    pairs = nbfast.NaiveBayes(kinds=KINDS, pairs="fit")
    yield "pairs", pairs.fit(TABLE, crossed), TABLE[:6], crossed[:6]
    ferns = nbfast.NaiveBayes(kinds=KINDS, ferns="fit")
    yield "ferns", ferns.fit(gappy, crossed), gappy[:6], crossed[:6]
    notes = [row["note"] + " 😍 बुरा" * (i % 3) for i, row in enumerate(TABLE)]
    ngrams = nbfast.NaiveBayes(kinds="ngrams", feature_weights="fit")
    yield "ngrams", ngrams.fit(notes, y), notes[:6], y[:6]
    yield "pruned", gaps.prune(70), gappy[:6], y[:6]
    far = [{**row, "many": (-1) ** i * 10.0**i} for i, row in enumerate(TABLE[:6])]
    yield "outer", nbfast.NaiveBayes(kinds=KINDS).fit(TABLE, y).partial_fit(far, y[:6]), far, y[:6]
    raw = [
        {
            "price": f"{i % 9},5 €" if i else "ask",
            "day": f"{1 + i % 28}/0{1 + i % 2}/2031",
            "gene": ["AA", "aa"][i % 2],
            "colour": ["red", "RED ", "blue", ""][i % 7 % 4],
            "mail": f"p{i}@example.org",
            "tick": "x" if i % 4 == 0 else None,
        }
        for i in range(300)
    ]
    yield "raw", nbfast.NaiveBayes(smoothing="m-estimate").fit(raw, y), raw[:6], y[:6]
    timed = [{"zip": i % 4 * 2.5, "wait": datetime.timedelta(minutes=i % 6)} for i in range(300)]
    codes = nbfast.NaiveBayes(kinds={"zip": "categorical"}).fit(timed, y)
    yield "codes", codes, [{"zip": 2.5, "wait": "0:03:00"}, {"zip": 0, "wait": None}], y[:2]
    yield "converted", nbfast.from_sklearn(MultinomialNB().fit(COUNTS, LABELS)), COUNTS, LABELS
    bags = [{"a": 1}, {"b": 2, "c": 1}]
    yield "bags", nbfast.MultinomialNB().fit(bags, [0, 1]), [*bags, {"a": 1, "d": 3}], [0, 1, 1]
    taxa = [{i * 3: 1 + i % 3, 4095: 1} for i in range(1024)]
    entries = nbfast.MultinomialNB(alpha=0.01).fit(taxa, range(1024))
    yield "entries", entries, [[0] * 4095 + [1], [2] + [0] * 4095], [0, 1]
    ids = [[f"Käufer {i}"] for i in range(1100)]
    packed = nbfast.NaiveBayes(kinds="categorical").fit(ids, [i % 3 == 0 for i in range(1100)])
    yield "packed", packed, [*ids[:2], ["KÄUFER 3"]], [True, False, True]
    lab = [
        {
            "level": ["<0,5", "k.A.", f"{i % 40},5 mg"][min(i % 7, 2)],
            "mass": "lost" if i % 9 == 0 else f"{i % 11}",
            "born": f"{13 + i % 9}/0{1 + i % 5}/{40 + i % 50}",
            "mail": f"p{i}@example.org",
        }
        for i in range(300)
    ]
    sick = [i % 7 < 2 or i % 11 > 8 for i in range(300)]
    for name, joint in (("forms_in_pairs", "pairs"), ("forms_in_ferns", "ferns")):
        model = nbfast.NaiveBayes(**{joint: "fit"}).fit(lab, sick)
        yield name, model, lab[:9], sick[:9]
    stream = nbfast.NaiveBayes(kinds={"mass": "gaussian"}).partial_fit(lab[:30], sick[:30])
    yield "stream", stream, lab[30:70], sick[30:70]
    shares = nbfast.NaiveBayes(kinds=KINDS).fit(TABLE, y, (1 + np.arange(300) % 3) / 600)
    yield "shares", shares, TABLE[:6], y[:6]
    single = nbfast.load(Path(__file__).parent / "v3" / "ngrams.nbf")
    yield "single_estimate", single, notes[:6], y[:6]
    grid = [[i % 7, i % 11, i % 13] for i in range(50_050)]
    odd = [sum(row) % 2 == 1 for row in grid]
    yield "deep_ferns", nbfast.NaiveBayes(ferns="fit").fit(grid, odd), grid[:6], odd[:6]
    text = nbfast.NaiveBayes(kinds="text", smoothing="good-turing", priors={0: 0.75, 1: 0.25})
    yield "text", text.fit(MESSAGES, [1, 0, 0]), MESSAGES, [1, 0, 0]


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name(f"v{VERSION}")
    folder.mkdir()
    for name, model, X, y in examples():
        model.save(folder / f"{name}.nbf")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps((model, model.scorer()), protocol=4))
        answers = {"repr": repr(model), "X": X, "y": y, "labels": model.predict(X).tolist()}
        answers["joint"] = model.predict_joint_log_proba(X).tolist()
        model = nbfast.load(folder / f"{name}.nbf").partial_fit(X, y)
        answers["joint_after_learning"] = model.predict_joint_log_proba(X).tolist()
        (folder / f"{name}.json").write_text(json.dumps(answers) + "\n")

"""Accuracy, log-loss and time on public text: python -m bench.text_accuracy"""

import argparse
import importlib.util
import re
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from nbfast import NaiveBayes

from . import data
from .accuracy import Split, compare, split, table
from .harness import Skip

SETS = "sms_spam mr trec banking77 clinc150 langid waimai_zh wisesight_th reviews_hi products_ar"


class FastText(ClassifierMixin):
    """fastText's classifier on lower-case text, with word pairs, and 25 epochs at a rate of 0.5."""

    def fit(self, X: Any, y: Any) -> "FastText":
        import fasttext

        self.classes_, codes = np.unique(y, return_inverse=True)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "train.txt")
            lines = (f"__label__{k} {line}\n" for k, line in zip(codes, _lines(X), strict=True))
            path.write_text("".join(lines), encoding="utf-8")
            # With fewer than ten threads, fastText 0.9.3 now and then stops at a NaN.
            self._model = fasttext.train_supervised(
                str(path), epoch=25, lr=0.5, wordNgrams=2, bucket=200_000, thread=10, verbose=0
            )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        shares = np.zeros((len(X), len(self.classes_)))
        for row, labels, found in zip(shares, *self._model.predict(_lines(X), -1), strict=True):
            row[[int(label.removeprefix("__label__")) for label in labels]] = found
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _lines(messages: Any) -> list[str]:
    """fastText splits at spaces alone, so punctuation, Han and Thai are set apart first."""
    apart = re.compile("[!-/:-@\\[-`{-~\u0e00-\u0e7f\u3000-\u9fff\uff00-\uffef]")
    return [" ".join(apart.sub(r" \g<0> ", message.lower()).split()) for message in messages]


def ngram_models(X: Any, y: Any) -> dict[str, Any]:
    return {
        '`"ngrams"`': NaiveBayes(kinds="ngrams"),
        '`"ngrams"`, fitted': NaiveBayes(kinds="ngrams", feature_weights="fit"),
    }


def words_and_characters() -> Any:
    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2),
    )


def support_vectors() -> Any:
    return make_pipeline(words_and_characters(), LinearSVC())


def text_models(X: Any, y: Any) -> dict[str, Any]:
    regression = LogisticRegression(C=10, max_iter=200)
    models = {
        '`"text"`': NaiveBayes(kinds="text"),
        **ngram_models(X, y),
        "TF-IDF, logistic": make_pipeline(words_and_characters(), regression),
        "TF-IDF, `LinearSVC`": support_vectors(),
    }
    return models | ({"fastText": FastText()} if importlib.util.find_spec("fasttext") else {})


def public_sets() -> Iterator[Split]:
    for name in SETS.split():
        messages, y = data.messages(name)
        yield split(name, np.array(messages, object), y)


def shipped_sets() -> Iterator[Split]:
    """Which package a line is from. These played no part in choosing the method."""
    folders = {
        name: Path(importlib.import_module(name).__path__[0])
        for name in ("asyncio", "email", "json", "logging", "unittest", "xml")
    }
    lines = {
        line.strip(): name
        for name, folder in folders.items()
        for path in sorted(folder.glob("*.py")) + sorted(folder.glob("dom/*.py"))
        for line in path.read_text(encoding="utf-8").splitlines()[::3]
        if len(line.strip()) > 30
    }
    messages, y = np.array(list(lines), object), np.array(list(lines.values()))
    yield split("lines of Python's library, by package", messages, y)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.text_accuracy", description=__doc__)
    parser.add_argument("--shipped", action="store_true", help="use Python's own source as text")
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        sets = shipped_sets() if parser.parse_args().shipped else public_sets()
        print(table({"mean": compare(sets, text_models, rounds=1)}))


if __name__ == "__main__":
    try:
        main()
    except Skip as reason:
        raise SystemExit(f"This {reason}.") from None

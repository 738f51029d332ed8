"""Text with many classes, corrections and several tags: python -m bench.routing"""

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from nbfast import NaiveBayes

from . import accuracy, data, report
from .harness import Skip
from .text_accuracy import ngram_models, public_sets, support_vectors

MOST_MISTAKES = 100  # that are corrected in one set
WEIGHTS = 1, 2, 5  # of a correction


def products() -> Iterator[accuracy.Split]:
    texts, y = data.messages("products")
    yield accuracy.split("products", np.array(texts, object), y)


def many_classes() -> Iterator[accuracy.Split]:
    """Offers for 952 products, and those of Reuters' articles that have one topic."""
    yield from products()
    texts, y = data.messages("reuters")
    has_one = np.char.count(y, " ") == 0
    yield accuracy.split("reuters", np.array(texts, object)[has_one], y[has_one])


def routing_models(X: Any, y: Any) -> dict[str, Any]:
    """The peer has only words for long articles, where characters cost much and gain nothing."""
    are_articles = np.mean(list(map(len, X))) > 500
    peer = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC())
    return ngram_models(X, y) | {"TF-IDF, `LinearSVC`": peer if are_articles else support_vectors()}


def share_mended(model: NaiveBayes, X: Any, y: Any, weight: int) -> float:
    """Return the percentage of mistakes that are right once the model has learnt just that one."""
    wrong = np.flatnonzero((model.predict(X) != y) & np.isin(y, model.classes_))[:MOST_MISTAKES]
    n_mended = 0
    for message, label in zip(X[wrong], y[wrong].tolist(), strict=True):
        for _ in range(weight):
            model.learn_one(message, label)
        n_mended += model.predict_one(message) == label
        model.forget([message] * weight, [label] * weight)
    return 100 * n_mended / len(wrong)


def accuracy_after(model: NaiveBayes, X: Any, y: Any, weight: int) -> float:
    """Return the percentage right on half the rows, once the other half's mistakes are learnt."""
    wrong = np.flatnonzero(model.predict(X) != y)
    lessons = wrong[wrong % 2 == 0]
    taught = copy.copy(model).partial_fit(X[lessons], y[lessons], None, [weight] * len(lessons))
    return 100 * taught.score(X[1::2], y[1::2])


def corrections() -> str:
    """Return a table of what corrections of some weights mend, and what they do to other rows."""
    lines = []
    for name, sets in (("the ten sets", public_sets), ("products", products)):
        by_model: dict[str, list[Any]] = {}
        for _, X, y, *held_out in sets():
            for kind, model in ngram_models(X, y).items():
                before = 100 * model.fit(X, y).score(*(part[1::2] for part in held_out))
                figures = [
                    (
                        share_mended(model, *held_out, w),
                        accuracy_after(model, *held_out, w) - before,
                    )
                    for w in WEIGHTS
                ]
                by_model.setdefault(kind, []).append(figures)
        for kind, figures in by_model.items():
            cells = (f"{mended:.0f}% / {gain:+.1f}" for mended, gain in np.mean(figures, axis=0))
            lines.append([f"{name}: {kind}", *cells])
    return report.markdown(["data and model", *(f"weight {w}" for w in WEIGHTS)], lines)


def several_tags() -> str:
    """Return a table of micro-F1 on Reuters' topics, by the recipe in docs/text.md."""
    texts, y = data.messages("reuters")
    _, X, y, X_test, y_test = accuracy.split("reuters", np.array(texts, object), y)
    tags, test_tags = ([topics.split() for topics in labels] for labels in (y, y_test))
    binarizer = MultiLabelBinarizer().fit(tags + test_tags)
    rows = [(message, tag) for message, own in zip(X, tags, strict=True) for tag in own]
    found = {}
    for name, model in ngram_models(X, y).items():
        shares = model.fit(*zip(*rows, strict=True)).predict_proba(X_test)
        chosen = [model.classes_[row >= row.max() / 2] for row in shares]
        found[name] = binarizer.transform(chosen)
    peer = make_pipeline(TfidfVectorizer(sublinear_tf=True), OneVsRestClassifier(LinearSVC()))
    found["TF-IDF, `LinearSVC`"] = peer.fit(X, binarizer.transform(tags)).predict(X_test)
    truth = binarizer.transform(test_tags)
    scores = [f"{f1_score(truth, answers, average='micro'):.2f}" for answers in found.values()]
    return report.markdown(["data", *found], [["reuters", *scores]])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    try:
        with threadpool_limits(1):
            scores = accuracy.compare(many_classes(), routing_models, rounds=1)
            print(accuracy.table({"mean": scores}), corrections(), several_tags(), sep="\n\n")
    except Skip as reason:
        raise SystemExit(f"This {reason}.") from None

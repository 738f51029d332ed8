"""What tuning gains, and what helps a rare class: python -m bench.recipes"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.class_weight import compute_sample_weight

from nbfast import NaiveBayes

from . import accuracy
from .harness import Skip
from .report import markdown

MODELS = {
    "`NaiveBayes()`": {},
    '`pairs="fit"`': {"pairs": "fit"},
    '`ferns="fit"`': {"ferns": "fit"},
}
GRIDS = {
    "nothing": {},
    "`alpha`: 0.01, 0.1, 1, 10": {"alpha": [0.01, 0.1, 1, 10]},
    "`binning`, and `bins`: 5, 20": [
        {},
        {"binning": ["quantile", "uniform"], "bins": [5, 20]},
    ],
    '`missing`: `"auto"`, `"level"`': {"missing": ["auto", "level"]},
    "plain, pairs or ferns": [{}, {"pairs": ["fit"]}, {"ferns": ["fit"]}],
}
RARE_SHARE, LEAST_RARE = 0.03, 20


def _tables() -> list[accuracy.Split]:
    return [*accuracy.first_ten(), *accuracy.further_fourteen()]


def tuning() -> str:
    """Mean held-out accuracy and log-loss, when three folds choose one setting by accuracy."""
    lines, tables, folds = [], _tables(), KFold(3, shuffle=True, random_state=0)
    for name, grid in GRIDS.items():
        search = GridSearchCV(NaiveBayes(), grid, cv=folds)
        figures = [accuracy.measure(search.fit(X, y), *test) for _, X, y, *test in tables]
        lines.append([name, *map(format, np.mean(figures, axis=0), (".1f", ".3f"))])
    return markdown(["searched", "accuracy", "log-loss"], lines)


def _with_a_rare_class() -> Iterator[tuple[Any, Any, Any, Any]]:
    """The tables of two classes, with the smaller thinned in training, if enough of it is left."""
    for _, X, y, X_test, y_test in _tables():
        counts = y.value_counts()
        n_rare = int(counts.max() * RARE_SHARE / (1 - RARE_SHARE))
        if len(counts) == 2 and n_rare >= LEAST_RARE:
            is_rare, is_rare_in_test = (x.to_numpy() == counts.index[1] for x in (y, y_test))
            kept = np.ones(len(y), bool)
            kept[np.random.RandomState(0).permutation(np.flatnonzero(is_rare))[n_rare:]] = False
            yield X[kept], is_rare[kept], X_test, is_rare_in_test


def _judged(model: Any, X: Any, y: Any) -> list[float]:
    """Each class weighs the same in all three figures."""
    shares, weights = model.predict_proba(X)[:, 1], compute_sample_weight("balanced", y)
    right = 100 * balanced_accuracy_score(y, model.predict(X))
    return [right, log_loss(y, shares, sample_weight=weights), roc_auc_score(y, shares)]


def imbalance() -> str:
    lines, tables = [], list(_with_a_rare_class())
    for name, arguments in MODELS.items():
        figures = []
        for X, y, *test in tables:
            model, weights = NaiveBayes(**arguments).fit(X, y), compute_sample_weight("balanced", y)
            weighted = NaiveBayes(**arguments).fit(X, y, sample_weight=weights)
            figures.append(
                [_judged(x, *test) for x in (model, model.with_priors("uniform"), weighted)]
            )
        lines.append(
            [name, *("{:.1f} / {:.3f} / {:.3f}".format(*x) for x in np.mean(figures, axis=0))]
        )
    header = ["model", "as it is", '`with_priors("uniform")`', "balanced weights"]
    return f"Means of {len(tables)} tables:\n\n{markdown(header, lines)}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    try:
        print(tuning(), imbalance(), sep="\n\n")
    except Skip as reason:
        raise SystemExit(f"This {reason}.") from None

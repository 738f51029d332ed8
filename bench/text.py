"""The speed and size of text models. `bench.text_accuracy` has their accuracy."""

import pickle
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union

from nbfast import NaiveBayes

from . import data
from .batches import duel
from .harness import Result, agree, benchmark, race
from .released import RELEASE, released


@benchmark("text")
def text() -> Iterator[Result]:
    """Outside ASCII the peer cuts some messages otherwise."""
    messages, y = data.sms()
    model = NaiveBayes(kinds="text", priors="empirical")
    peer = make_pipeline(CountVectorizer(), MultinomialNB())
    models = {"NaiveBayes, SMS text x 20": model}
    yield from duel(models, peer, messages * 20, np.tile(y, 20), (25, 25), may_differ=0.001)


@benchmark("ngrams")
def ngrams() -> Iterator[Result]:
    for name in ("sms_spam", "mr", "clinc150", "langid", "waimai_zh", "reviews_hi"):
        words = CountVectorizer(ngram_range=(1, 2))
        characters = CountVectorizer(analyzer="char", ngram_range=(4, 4))
        peer = make_pipeline(make_union(words, characters), MultinomialNB(alpha=0.3))
        models = {f"n-grams, {name}": NaiveBayes(kinds="ngrams")}
        yield from duel(models, peer, *data.messages(name), (10, 10), may_differ=0.15)


@benchmark("ngrams-gain")
def gain() -> Iterator[Result]:
    for name in ("sms_spam", "mr", "clinc150", "langid", "waimai_zh", "reviews_hi"):
        messages, y = map(np.array, data.messages(name))
        test = data.test_rows(len(y))
        calls = [
            partial(model.fit(messages[~test], y[~test]).predict, messages[test].tolist())
            for model in (NaiveBayes(kinds="ngrams"), released().NaiveBayes(kinds="ngrams"))
        ]
        yield Result(f"n-grams, {name}: predict", *race(*calls), 1.5, RELEASE)


@benchmark("text-threads")
def threads() -> Iterator[Result]:
    for name, language, times in (("sms_spam", "English", 10), ("reviews_hi", "Hindi", 5)):
        messages, y = data.messages(name)
        messages, y = messages * times, np.tile(y, times)
        for kind, items in (("text", "words"), ("ngrams", "n-grams")):
            models = [NaiveBayes(kinds=kind, n_jobs=n_jobs).fit(messages, y) for n_jobs in (2, 1)]
            agree(*(model.predict_proba(messages) for model in models), 0)
            for step, arguments, target in (
                ("fit", (messages, y), 1.35),
                ("predict", (messages,), 1.6),
            ):
                found = race(*(partial(getattr(model, step), *arguments) for model in models))
                yield Result(f"{language} {items}: {step}, 2 threads", *found, target, "1 thread")


@benchmark("ngrams-size")
def size() -> Iterator[Result]:
    messages, y = map(np.array, data.messages("clinc150"))
    test = data.test_rows(len(y))
    model = NaiveBayes(kinds="ngrams", feature_weights="fit").fit(messages[~test], y[~test])
    saved = pickle.dumps(model)  # the bytes of its file, and a few more
    agree(pickle.loads(saved).predict_proba(messages[test]), model.predict_proba(messages[test]))
    yield Result("n-grams, clinc150: file", len(saved), 6e6, 1, "the limit", "B", at_most=True)


@benchmark("long-messages", slow=True)
def long_messages() -> Iterator[Result]:
    """The longer is near the limit on a message. Quadratic time would give a ratio of 4."""
    words = " ".join(f"w{i}" for i in np.random.default_rng(0).integers(0, 50_000, 1_200_000))
    for name, message in {
        "8 MB of words": words[:8_000_000],
        "one letter 8 million times": "a" * 8_000_000,
        "a million marks": "\u0301\u0316" * 500_000,
    }.items():
        for kind in ("text", "ngrams"):

            def learn_and_predict(message: str, kind: str = kind) -> None:
                model = NaiveBayes(kinds=kind).fit(["other words", "x" + message], [0, 1])
                agree(model.predict_one("x" + message), 1)

            calls = (lambda m=m: learn_and_predict(m) for m in (message * 2, message))
            times = race(*calls, rounds=3)
            yield Result(f"{kind}, twice {name}", *times, 3, "once", at_most=True)

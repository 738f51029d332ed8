import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, refused, same

from nbfast import NaiveBayes

seeds = st.integers(0, 2**32 - 1)


def edges(x, y=None, w=None, **params):
    y = np.arange(len(x)) % 2 if y is None else y
    return NaiveBayes(**params).fit(np.reshape(x, (-1, 1)), y, w).bin_edges_[0]


@given(seeds, st.integers(2, 4), st.sampled_from([1, 0.37]))
def test_mdl_against_the_oracle(seed, n_classes, scale):
    rng = np.random.default_rng(seed)
    y, times = rng.integers(0, n_classes, 120), rng.integers(0, 3, 120)
    x = np.round(rng.normal(8 * y, 5)) * scale
    close(edges(x, y, times, bins=2), oracle.mdl(x.repeat(times), y.repeat(times)))


@given(seeds, st.sampled_from([30, 1000]), st.integers(2, 9), st.booleans())
def test_quantiles_follow_the_weights(seed, n, bins, weighted):
    rng = np.random.default_rng(seed)
    x, times = rng.normal(size=n).round(3), rng.integers(1, 4 if weighted else 2, n)
    rows, values = np.sort(x.repeat(times)), np.unique(x)
    marks = {rows[-(-i * len(rows) // bins) - 1] for i in range(1, bins)} - {values[-1]}
    expected = sorted((mark + values[values > mark][0]) / 2 for mark in marks)
    close(edges(x, w=times / 10 if weighted else None, binning="quantile", bins=bins), expected)


def test_each_rule():
    x = [0, 1, 2, 3, 4, 10]
    same(edges(x, binning="uniform", bins=5), [2, 4, 6, 8])
    same(edges(x, binning="uniform", bins=6), [0.5, 1.5, 2.5, 3.5, 7])
    same(edges(x, binning={0: [1, 100]}), [1, 100])
    same(edges([1, np.nextafter(1, 2)]), [1])
    assert np.isfinite(edges([-1.7e308, 0, 1, 1.7e308], binning="uniform", bins=3)).all()


def test_a_cut_point_goes_left_and_empty_bins_count():
    model = NaiveBayes(binning={0: [1, 2.5]}).fit([[1], [2]], ["A", "B"])
    table = model.table(0)
    assert table.levels == ["(-inf, 1]", "(1, 2.5]", "(2.5, inf)"]
    close(np.asarray(table), np.array([[2, 1], [1, 2], [1, 1]]) / 4)
    same(model.predict([[1], [np.nextafter(1, 2)]]), ["A", "B"])


def test_a_column_of_mostly_zeros_keeps_its_tail():
    x = np.concatenate([np.zeros(99_000), np.arange(1, 1001) * 1.5])
    assert np.abs(edges(x, x > 750) - 750).min() < 12


@pytest.mark.parametrize("binning", ["mdl", "quantile", "uniform"])
def test_streams_are_exact_until_they_freeze(binning):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 900)
    X = rng.normal(2 * y, 1)[:, None]

    def fitted(rows):
        return NaiveBayes(binning=binning).fit(X[rows], y[rows])

    stream = NaiveBayes(binning=binning)
    for i in range(257):
        stream.learn_one(X[i].tolist(), int(y[i]))
        if i in (20, 255, 256):
            close(stream.predict_proba(X), fitted(slice(i + 1)).predict_proba(X))
    frozen = stream.predict_proba(X)
    close(stream.partial_fit(X[257:], y[257:]).forget(X[257:], y[257:]).predict_proba(X), frozen)
    close(
        fitted(slice(100)).partial_fit(X[100:], y[100:]).predict_proba(X),
        fitted(slice(900)).predict_proba(X),
    )
    with refused(stream, "column 0 has different frozen intervals.*empty"):
        stream.merge(fitted(slice(300, 900)))
    few = fitted(slice(300, 350))
    close(few.merge(stream).predict_proba(X), stream.merge(few).predict_proba(X))
    with refused(stream, "binning cannot change"):
        stream.set_params(bins=5).partial_fit(X, y)


@pytest.mark.parametrize("n", [10, 200, 2000])
@pytest.mark.parametrize("binning", ["mdl", "quantile"])
def test_workers_that_start_from_empty_merge(n, binning):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, n)
    X = rng.normal(y[:, None], 1, (n, 2))
    whole = NaiveBayes(binning=binning).fit(X, y)
    same(whole.empty().bin_edges_[1], whole.bin_edges_[1])
    first, second = (whole.empty().partial_fit(X[i::2], y[i::2]) for i in (0, 1))
    close(first.merge(second).predict_proba(X), whole.predict_proba(X))


def test_importances_are_mutual_information():
    y = np.arange(4000) % 2
    noise = np.random.default_rng(0).normal(size=4000)
    X = np.column_stack([y, np.arange(4000) // 2 % 2, 100 * y + noise, noise, y])
    model = NaiveBayes(kinds={2: "gaussian", 3: "gaussian", 4: "ignore"}).fit(X, y)
    close(model.feature_importances_, [np.log(2), 0, np.log(2), 0, 0], 1e-3)


@pytest.mark.parametrize("n", [50, 60, 70, 200])
def test_weights_that_sum_to_one_do_not_hang_on_rounding(n):
    x = np.linspace(-1, 1, n)
    model = NaiveBayes().partial_fit(x[:, None], x > 0, sample_weight=np.full(n, 1 / n))
    close(model.bin_edges_[0], [0])

"""Threads, signals, fork, memory and limits."""

import _thread
import contextlib
import copy
import gc
import importlib.util
import linecache
import os
import re
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import COUNT_MODELS, MODELS, close, empirical, python, refused, same, small

import nbfast
from nbfast.core._threads import for_slices

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
X, y = small()


@pytest.fixture
def eager_threads():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.fixture
def interruptible():
    """A background job ignores SIGINT, and one that lands in Hypothesis's gc callback is lost."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()
    yield
    gc.enable()
    signal.signal(signal.SIGINT, before)


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


def learners():
    yield from ((cls().fit(X, y), X[0].tolist()) for cls in MODELS)
    yield (
        empirical(kinds="text").fit([[f"w{i}" for i in range(900)], "aa", "bb"], [0, 1, 2]),
        "aa w1 new",
    )


@pytest.mark.parametrize(("model", "row"), list(learners()), ids=lambda x: type(x).__name__)
def test_writers_lose_nothing_and_readers_see_whole_models(eager_threads, model, row):
    twin, scorer = model.merge(model.empty()), model.scorer()
    allowed = [twin.predict_proba([row])[0]]
    allowed += [twin.learn_one(row, 1).predict_proba([row])[0] for _ in range(120)]
    seen = together(
        lambda: [model.learn_one(row, 1) for _ in range(60)],
        lambda: [model.partial_fit([row], [1]) for _ in range(60)],
        lambda: [model.predict_proba([row] * 9)[8] for _ in range(60)],
        lambda: [list(model.predict_proba_one(row).values()) for _ in range(200)],
        lambda: [list(scorer.predict_proba_one(row).values()) for _ in range(200)],
    )
    same(model.class_count_, twin.class_count_)
    close(model.predict_proba([row])[0], allowed[-1])
    for line in seen[2] + seen[3]:
        assert np.abs(np.array(allowed) - line).max(axis=1).min() < 1e-12
    same(seen[4], [allowed[0]] * 200)


def interrupted_at(line, call):
    """Raise KeyboardInterrupt at that line of a call. False if the call has fewer lines."""

    def trace(frame, event, argument):
        nonlocal line
        if not frame.f_code.co_filename.startswith(nbfast.__path__[0]):
            return None
        line -= 1
        # The exit from a `with` is the one place where a real signal is never delivered.
        if line == 0 and "with " not in linecache.getline(frame.f_code.co_filename, frame.f_lineno):
            raise KeyboardInterrupt
        return trace

    earlier_trace = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(earlier_trace)
    return line <= 0


MIXED_ROW = {"level": "p", "bin": 1.5, "real": 2.0, "note": "aa bb"}
MIXED = empirical(kinds={"real": "gaussian", "note": "text"}).fit(
    [MIXED_ROW, {"level": "q", "bin": 4, "real": 3.0, "note": "cc"}, {"real": 1.0}], [1, 2, 1]
)
NEW_ROW = {"level": "r", "bin": 2, "real": 0.5, "note": "dd"}
GAPPY = empirical(kinds={"note": "text"}, missing="level").fit([MIXED_ROW, {"bin": 1}], [1, 2])
UPDATES = [
    *((model, "partial_fit", ([row], [1])) for model, row in learners()),
    (MIXED, "learn_one", (NEW_ROW, 1)),
    (MIXED, "learn_one", (NEW_ROW | {"key": "new"}, 0)),
    (MIXED, "forget", ([MIXED_ROW], [1])),
    (GAPPY, "learn_one", (NEW_ROW, 1)),
]
if importlib.util.find_spec("scipy"):
    PAIRED = empirical(pairs="fit").fit([[0, 0], [1, 1], [0, 1], [1, 0]] * 9, [0, 0, 1, 1] * 9)
    UPDATES += [(PAIRED, "learn_one", ([0, 1], 1)), (PAIRED, "forget", ([[0, 1]], [1]))]


@pytest.mark.parametrize(("start", "method", "arguments"), UPDATES, ids=range(len(UPDATES)))
def test_an_interrupt_at_any_line_leaves_a_whole_model(start, method, arguments):
    def update(model):
        return getattr(model, method)(*arguments)

    def saved(model):
        return model.__getstate__()["model"]

    before, after = saved(start), saved(update(copy.copy(start)))
    model, line, more = copy.copy(start), 0, True
    while more:
        line += 1
        more = interrupted_at(line, lambda model=model: update(model))
        assert saved(model) in (before, after)
        if saved(model) == after:  # until then, each attempt meets what the last left behind
            model = copy.copy(start)
    assert line > 50  # the tracer did see the update


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("cls", MODELS)
def test_ctrl_c_stops_a_call_that_would_take_long(cls, n_jobs, interruptible):
    rows = np.broadcast_to(np.uint8(1), (20_000_000, 1000))
    model = cls(n_jobs=n_jobs).fit(rows[:2], [0, 1])
    for call in (model.predict, lambda rows: model.fit(rows, np.arange(len(rows)) % 2)):
        with refused(model, None, KeyboardInterrupt):
            threading.Timer(0.1, _thread.interrupt_main).start()
            call(rows)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("kind", ["text", "ngrams"])
def test_ctrl_c_stops_text_that_would_take_long(kind, n_jobs, interruptible):
    messages = ["some words, again and again " * 500_000] * 100_000
    model = empirical(kinds=kind, n_jobs=n_jobs).fit(messages[:2], [0, 1])
    for call in (model.predict, lambda X: model.fit(X, np.arange(len(X)) % 2)):
        with refused(model, None, KeyboardInterrupt):
            threading.Timer(0.1, _thread.interrupt_main).start()
            call(messages)


def test_a_helper_stops_if_its_call_is_interrupted_while_it_waits(monkeypatch):
    def interrupted(helper):
        helpers.append(helper)
        raise KeyboardInterrupt

    def task(part):
        if threading.current_thread() is threading.main_thread():
            has_begun.wait()
        else:
            has_begun.set()
            has_raised.wait()
            seen.append(list(threading.current_thread().errors_of_call))
        return 0

    helpers, seen, has_begun, has_raised = [], [], threading.Event(), threading.Event()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(threading.Thread, "join", interrupted)
        for_slices(task, 2, 1, 2)
    has_raised.set()
    helpers[0].join()
    assert seen[0]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_child_process_after_fork():
    code = """
import os, threading, numpy as np, nbfast
X, y = np.ones((200_000, 64), np.uint8), np.arange(200_000) % 2
model = nbfast.CategoricalNB(n_jobs=2).fit(X, y)
holder = threading.Thread(target=model._lock().acquire)
holder.start(), holder.join()
if not os.fork():
    os._exit(int(model.partial_fit(X, y).predict(X).any()))
print(os.wait()[1])
"""
    assert python("-c", code, timeout=120).strip() == "0"


@contextlib.contextmanager
def scribbling(array, values):
    original, done = array.copy(), threading.Event()

    def scribble():
        while not done.is_set():
            for value in values:
                array[len(array) // 2 :: 97] = value
                array[:] = original

    thread = threading.Thread(target=scribble)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def survives(model, rows, labels, expected):
    """What is scribbled is in the later rows, or is refused: the first rows keep their answers."""
    about_the_data = "Negative values|the limit is 2|malformed|changed while it was read"
    for _ in range(15):
        try:
            found = model.predict_proba(rows)
            close(found.sum(axis=1), 1)
            same(found[: len(labels) // 4], expected[: len(labels) // 4])
        except ValueError as error:
            assert re.search(about_the_data, str(error))
        try:
            assert model.__sklearn_clone__().fit(rows, labels).class_count_.sum() == len(labels)
        except ValueError as error:
            assert re.search(about_the_data, str(error))


@pytest.mark.parametrize("cls", MODELS)
def test_an_array_that_changes_during_a_call(eager_threads, cls):
    rows, labels = small(20_000, 9)
    model = cls().fit(rows, labels)
    expected = model.predict_proba(rows)
    with scribbling(rows, [-(2**40), 2**31 - 1, 99]):
        survives(model, rows, labels, expected)


@pytest.mark.parametrize("cls", COUNT_MODELS[::2])
@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("part", ["indices", "indptr"])
def test_a_sparse_matrix_that_changes_during_a_call(eager_threads, cls, layout, part):
    dense, labels = small(20_000, 9)
    rows = pytest.importorskip("scipy.sparse").coo_array(dense).asformat(layout)
    model = cls().fit(rows, labels)
    expected = model.predict_proba(rows)
    with scribbling(getattr(rows, part), [-7, 2**31 - 1]):
        survives(model, rows, labels, expected)


def peak_of(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("cls", MODELS)
@pytest.mark.parametrize("form", ["u1 C", "f8 F", ">i4 C"])
def test_x_is_not_copied(cls, form):
    n, (dtype, order) = 300_000, form.split()
    rows = np.random.default_rng(0).integers(0, 9, (n, 80), np.uint8).astype(dtype, order=order)
    model, labels = cls(), np.arange(n) % 20
    assert peak_of(lambda: model.fit(rows, labels).predict(rows)) < 16 * n + 8e6 < rows.nbytes


def test_tables_past_the_limit_are_refused_before_they_are_allocated():
    ids = np.arange(20_000)
    wide = np.broadcast_to(np.uint8(1), (20_000, 20_000))

    def refusals():
        with pytest.raises(ValueError, match=r"column 1\).*2\*\*27.*kinds='categorical'"):
            nbfast.CategoricalNB().fit([[0, 10**9]], [0])
        for model, rows in (
            (nbfast.NaiveBayes(kinds="categorical"), ids.astype(str)[:, None]),
            (nbfast.NaiveBayes(kinds="categorical"), ids[:, None]),
            (nbfast.GaussianNB(), wide),
            (nbfast.MultinomialNB(), wide),
        ):
            with pytest.raises(ValueError, match="y is not an identifier"):
                model.fit(rows, ids)

    assert peak_of(refusals) < 50e6


@pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ, reason="needs RLIMIT_AS"
)
def test_a_failed_allocation_changes_nothing():
    code = """
import resource, nbfast
model = nbfast.CategoricalNB().fit([[0], [1]], [0, 1])
before = model.__getstate__()
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 200_000_000, -1))
if resource.getrlimit(resource.RLIMIT_AS)[0] != size + 200_000_000:
    print("unlimited")
for call in (model.fit, model.partial_fit):
    try:
        call([[60_000_000], [1]], [0, 1])
    except MemoryError:
        print(model.__getstate__() == before)
"""
    printed = python("-c", code).split()
    if "unlimited" in printed:
        pytest.skip("RLIMIT_AS is ignored, as under qemu")
    assert printed == ["True", "True"]


@pytest.mark.skipif(not hasattr(sys, "_is_gil_enabled"), reason="this Python always has a GIL")
def test_the_extensions_leave_the_gil_as_it_was():
    code = "from sys import _is_gil_enabled as on; a = on(); from nbfast import *; print(a == on())"
    assert python("-c", code).strip() == "True"

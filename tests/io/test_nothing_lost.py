"""Saving, forking and other threads' imports lose no model and fail no call."""

import contextlib
import io
import os
import stat
import subprocess
import sys
import threading
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STAND_INS

import nbfast
from nbfast import NaiveBayes

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files or fork")
X, Y = [["a", 1.5], ["b", 2.5]], [0, 1]


def as_bytes(model):
    stream = io.BytesIO()
    model.save(stream)
    return stream.getvalue()


@posix
def test_save_keeps_the_owner_and_group(tmp_path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    path = tmp_path / "model"
    path.touch()
    os.chown(path, 1234, 4321)
    NaiveBayes().fit(X, Y).save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 4321)


def test_save_refuses_a_read_only_file(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        NaiveBayes().fit(X, Y).save(path)
    assert path.read_bytes() == b"old"
    assert os.listdir(tmp_path) == ["model"]


@posix
def test_a_model_goes_through_a_fifo(tmp_path):
    path, model = tmp_path / "fifo", NaiveBayes().fit(X, Y)
    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    model.save(path)
    assert stat.S_ISFIFO(path.stat().st_mode)
    with open(reader, "rb") as stream:
        assert as_bytes(nbfast.load(stream)) == as_bytes(model)


@posix
def test_save_syncs_the_file_and_then_its_folder(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append(os.fstat(fd).st_ino))
    NaiveBayes().fit(X, Y).save(tmp_path / "model")
    assert synced == [(tmp_path / "model").stat().st_ino, tmp_path.stat().st_ino]


@pytest.mark.parametrize("refusals", [3, 1000])
def test_a_file_that_windows_has_in_use_is_tried_again(tmp_path, monkeypatch, refusals):
    replace, left = os.replace, [refusals]

    def busy(*paths):
        left[0] -= 1
        if left[0] >= 0:
            raise PermissionError(13, "in use")
        replace(*paths)

    monkeypatch.setattr("nbfast._model.model_file._PAUSES", [0] * 10)
    monkeypatch.setattr(os, "replace", busy)
    with pytest.raises(PermissionError) if refusals > 10 else contextlib.nullcontext():
        NaiveBayes().fit(X, Y).save(tmp_path / "model")
    assert os.listdir(tmp_path) == ["model"] * (refusals <= 10)


LOADER = """
import os, sys, nbfast
nbfast.load(sys.argv[1])
print("ready", flush=True)
while not os.path.exists(sys.argv[2]):
    assert nbfast.load(sys.argv[1]).predict_one(["b", 2.5]) == 1
"""


def test_saving_over_a_file_that_another_process_is_loading(tmp_path):
    path, stop, model = tmp_path / "model", tmp_path / "stop", NaiveBayes().fit(X, Y)
    model.save(path)
    command = [sys.executable, "-c", LOADER, path, stop]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as loader:
        try:
            assert loader.stdout.readline().strip() == b"ready"
            for _ in range(100):
                model.save(path)
        finally:
            stop.touch()
    assert loader.returncode == 0


@pytest.mark.parametrize("name", ["numpy.ma", "scipy.sparse", "sklearn.exceptions", "pandas"])
def test_a_module_that_is_half_imported(name, monkeypatch):
    monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
    with pytest.warns(UserWarning, match="column-vector"):
        model = NaiveBayes().fit([[np.str_("a")], [np.str_("b")]], [[0], [1]])
    assert model.predict_one(np.array([["b"]])) == 1
    assert nbfast.MultinomialNB().fit([[1, 0], [0, 1]], Y).predict([[0, 2]] * 5).all()


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_the_model_before_or_after_an_update():
    rows = [["a", 1.5, "x"], ["b", 2.5, "y"]]
    model, stop = NaiveBayes(kinds="categorical").fit(rows, Y), threading.Event()
    before = as_bytes(model.forget(rows[:1], [0]).partial_fit(rows[:1], [0]))
    expected = [model.predict_joint_log_proba(rows).tolist()]
    after = nbfast.load(io.BytesIO(before)).partial_fit([["c", 3.5, "z"]], [1])
    expected.append(after.predict_joint_log_proba(rows).tolist())

    def update():
        while not stop.is_set():
            model.partial_fit([["c", 3.5, "z"]], [1]).predict(rows)
            model.forget([["c", 3.5, "z"]], [1]).predict(rows)

    thread, interval = threading.Thread(target=update), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    thread.start()
    try:
        for _ in range(40):
            if not (child := os.fork()):
                is_whole = False
                try:
                    is_whole = model.predict_joint_log_proba(rows).tolist() in expected
                finally:
                    os._exit(not is_whole)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        thread.join()
        sys.setswitchinterval(interval)


VALUES = [0.0, 1.0, 2.0, 3.0, 0.1, 5e-324, 1e-160, 1e15, 1e149, 1e300]
WEIGHTS = [1.0, 1.0, 2.0, 0.0, 0.1, 5e-324, 1e-300, 1e-20, 1e20, 1e149, 1e299]
KINDS = dict(enumerate(["categorical", "binned", "gaussian", "text", "ngrams"]))
MODELS = [
    *(cls() for cls in STAND_INS),
    NaiveBayes(kinds=KINDS),
    NaiveBayes(kinds=KINDS, missing="level", alpha=0),
    NaiveBayes(kinds=KINDS, smoothing="good-turing"),
    NaiveBayes(kinds=KINDS, pairs=[(0, 1)]),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("blank", MODELS, ids=range(len(MODELS)))
@settings(deadline=None)
@given(seed=st.integers(0, 2**32 - 1))
def test_every_state_that_is_accepted_can_be_loaded(blank, seed):
    if getattr(blank, "pairs", None):
        pytest.importorskip("scipy")
    rng, model = np.random.default_rng(seed), blank.__sklearn_clone__()
    values, weights = (rng.choice(pool, 3) for pool in (VALUES, WEIGHTS))

    def draw():
        rows = rng.choice(VALUES[:4] if type(blank) is nbfast.CategoricalNB else values, (4, 3))
        rows = rows.tolist()
        if type(blank) is NaiveBayes:
            rows = [[*row, *rng.choice(["aa bb", "cc", "", None], 2)] for row in rows]
        return rows, rng.integers(0, 3, 4), rng.choice(weights, 4)

    learnt = [draw()]

    def learn(call):
        learnt.append(draw())
        return call(*learnt[-1])

    calls = [
        lambda: learn(model.fit),
        lambda: learn(lambda X, y, w: model.partial_fit(X, y, [0, 1, 2], w)),
        lambda: learn(lambda X, y, w: model.merge(model.empty().partial_fit(X, y, [0, 1, 2], w))),
        lambda: learn(lambda X, y, w: model.learn_one(X[0], y[0])),
        lambda: model.forget(*learnt[rng.integers(len(learnt))]),
        lambda: model.decay(rng.choice([0.5, 1e-20, 1e-300])),
        lambda: model.prune(2) if type(blank) is NaiveBayes else model,
    ]
    n_accepted = 0
    for call in (calls[0], *rng.choice(calls, 200)):
        try:
            model = call()
        except ValueError:
            values, weights = (rng.choice(pool, 3) for pool in (VALUES, WEIGHTS))
            continue
        if hasattr(model, "classes_"):
            data = as_bytes(model)
            assert as_bytes(nbfast.load(io.BytesIO(data))) == data
            n_accepted += 1
        if n_accepted == 4:
            break
    assert n_accepted == 4

import errno
import io
import json
import os
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from support import T, close, empirical, same

import nbfast
from nbfast._loading import from_bytes
from nbfast._model import model_file as envelope

SAVED = Path(__file__).parents[1] / "saved"
FILES = sorted(SAVED.glob("v*/*.nbf"))
FOREIGN = os.environ.get("NBFAST_FOREIGN_MODELS")  # a folder that .ci/emulate has filled
name = "{0.parent.name}/{0.stem}".format


def test_every_format_version_has_saved_models():
    assert {path.parent.name for path in FILES} == {f"v{i + 1}" for i in range(envelope.VERSION)}


def repr_with_old_defaults(model):
    """Before format 3 the defaults were smoothing="laplace" and missing="skip"."""
    params, old = model.get_params(), {"smoothing": "laplace", "missing": "skip"}
    assert "auto" not in map(params.get, old)
    return repr(type(model)(**{key: x for key, x in params.items() if old.get(key, ...) != x}))


@pytest.mark.parametrize(
    "path", sorted(Path(FOREIGN).glob("*.nbf")) if FOREIGN else FILES, ids=name
)
def test_saved_models_open_whole(path):
    answers = json.loads(path.with_suffix(".json").read_text())
    pickled, scorer = pickle.loads(path.with_suffix(".pickle").read_bytes())
    X, y = answers["X"], answers["y"]
    assert [scorer.predict_one(row) for row in X] == answers["labels"]
    for model in (nbfast.load(path), pickled):
        is_old = path.parent.name in ("v1", "v2")
        assert (repr_with_old_defaults(model) if is_old else repr(model)) == answers["repr"]
        same(model.predict(X), answers["labels"])
        close(model.predict_joint_log_proba(X), answers["joint"], 1e-12)
        close(
            model.partial_fit(X, y).predict_joint_log_proba(X),
            answers["joint_after_learning"],
            1e-12,
        )


def test_a_pickle_names_nothing_private():
    model = empirical().fit(*T)
    assert b"nbfast." not in pickle.dumps((model, model.scorer(), nbfast.GaussianNB()))


def test_every_truncation_and_flipped_bit_is_refused():
    data = (SAVED / "v1/text.nbf").read_bytes()
    flipped = (
        data[:i] + bytes([data[i] ^ 1 << bit]) + data[i + 1 :]
        for i in range(len(data))
        for bit in range(8)
    )
    for damaged in (*(data[:i] for i in range(len(data))), data + b"\0", *flipped):
        with pytest.raises(ValueError, match=r"truncated|damaged"):
            from_bytes(damaged)


def sealed(header, arrays=b"", version=1):
    data = (
        struct.pack("<8sQQQ", envelope.MAGIC, version, len(header), len(arrays)) + header + arrays
    )
    return data + struct.pack("<I", zlib.crc32(data))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (sealed(b"{}", version=envelope.VERSION + 1), "newer"),
        (pickle.dumps([0] * 50), "not an nbfast model"),
        (sealed(b'{"$array":[1000000000,1000000000]}'), "cannot hold"),
        (sealed(b'{"$array":[-1]}', bytes(8)), "shape"),
        (sealed(b"{}", bytes(8)), "no array"),
        (sealed(b"[" * 100_000), "inconsistent"),
        (sealed(b'{"class":"os.system","params":{}}'), "class"),
    ],
    ids=range(7),
)
def test_files_that_say_what_is_wrong(data, message, tmp_path):
    (tmp_path / "model").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        nbfast.load(tmp_path / "model")


def places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


@pytest.mark.parametrize("path", FILES, ids=name)
def test_inconsistent_contents_with_a_good_checksum(path):
    tree = envelope.decode(path.read_bytes())
    for holder, key in list(places(tree)):
        value = holder[key]
        if isinstance(value, np.ndarray):
            wrong = [np.concatenate([value, value]), value * np.nan, value[..., None].T, None]
            wrong += (
                [-1.0 - value]
                if key in ("counts", "totals", "squares", "lengths", "classes")
                else []
            )
            wrong = wrong[: 3 if key == "edges" else None] if value.size else wrong[2:3]
        elif key == "keys" and isinstance(value, dict):
            wrong = [{**value, "sizes": value["sizes"] + 1}] * len(value["sizes"][:1]) + [10**12]
        elif key in ("labels", "keys", "sizes", "levels", "cells", "families") or (
            key == "columns" and isinstance(value, list)
        ):
            wrong = [value + value[:1], 10**12] if value else [10**12]
        elif key in ("column", "columns", "peak", "type", "rule", "weight", "label_dtype", "class"):
            wrong = [-1, 10**12, "x"]
        else:
            continue
        for holder[key] in wrong:
            with pytest.raises(ValueError, match="inconsistent"):
                from_bytes(envelope.encode(tree))
        holder[key] = value


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model"
    empirical().fit(*T).save(path)
    before = path.read_bytes()

    def full(descriptor):
        raise OSError("disk full")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="disk full"):
        nbfast.NaiveBayes().fit(*T).save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_any_string_survives(tmp_path):
    rows = [
        {"$array": level, "\ud83d\ude00": [level]} for level in ("", "\0", "\ud83d\ude00", "😀")
    ]
    model = nbfast.NaiveBayes(kinds={"$array": "categorical", "\ud83d\ude00": "text"})
    model.fit(rows, range(4)).save(tmp_path / "model")
    same(nbfast.load(tmp_path / "model").predict_proba(rows), model.predict_proba(rows))


def test_streams_and_metadata(tmp_path):
    first, stream = empirical().fit(*T), io.BytesIO()
    metadata = {"$array": [1, 2.5, None], "trained": {"on": "\ud83d é"}}
    first.save(stream, metadata)
    nbfast.GaussianNB().fit([[0]], [0]).save(file=stream)
    stream.seek(0)
    loaded, second = nbfast.load(stream), nbfast.load(file=stream)
    assert (loaded.metadata_, first.metadata_, second.metadata_) == (metadata, None, None)
    same(loaded.predict_proba(T[0]), first.predict_proba(T[0]))
    pickle.loads(pickle.dumps(loaded.partial_fit(*T))).save(tmp_path / "model")
    assert nbfast.load(tmp_path / "model").metadata_ == metadata
    assert loaded.fit(*T).metadata_ is None


def test_what_cannot_be_saved_or_loaded():
    model, stream = empirical().fit(*T), io.BytesIO()
    for metadata in ({"auc": np.nan}, {1, 2}, b""):
        with pytest.raises(ValueError, match="JSON data"):
            model.save(stream, metadata)
    assert not stream.getvalue()
    for call in (model.save, nbfast.load):
        with pytest.raises(TypeError, match="binary mode"):
            call(io.StringIO())
    with pytest.raises(ValueError, match="truncated"):
        nbfast.load(io.BytesIO(struct.pack("<8sQQQ", envelope.MAGIC, 2, 2**63, 2**63)))


def test_arguments_that_the_answers_do_not_follow_yet():
    model, stream = empirical().fit(*T).set_params(priors="uniform", n_jobs=2), io.BytesIO()
    with pytest.warns(UserWarning, match="still follow priors='empirical'\\. Train"):
        model.save(stream)
    with pytest.warns(UserWarning, match="still follow priors='empirical'"):
        assert nbfast.load(io.BytesIO(stream.getvalue())).priors == "uniform"


class Reluctant(io.RawIOBase):
    """An unbuffered file that takes a few bytes at a time, up to its room."""

    def __init__(self, room):
        self.room, self.data = room, b""

    def write(self, data):
        taken = bytes(data[: min(7, self.room - len(self.data))])
        self.data += taken
        return len(taken) or None


def test_a_short_write_is_finished_or_refused():
    model, roomy = empirical().fit(*T), Reluctant(10**6)
    model.save(roomy)
    same(from_bytes(roomy.data).predict_proba(T[0]), model.predict_proba(T[0]))
    with pytest.raises(OSError, match="took only 100 of"):
        model.save(Reluctant(100))


def test_a_failed_save_names_the_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space left") as caught:
        empirical().fit(*T).save(tmp_path / "model")
    assert caught.value.filename == str(tmp_path / "model")


@pytest.mark.parametrize("make", [nbfast.GaussianNB, lambda: nbfast.NaiveBayes(kinds="gaussian")])
@pytest.mark.parametrize("way", ["fit", "stream", "forget"])
def test_no_row_stands_in_the_file(make, way):
    X, y = [[123456.789], [100001.25], [120002.5], [7.5], [9.75]], [0, 0, 0, 1, 1]
    model = make().partial_fit(X[:1], y[:1], classes=[0, 1])
    for row, label in zip(X[1:], y[1:], strict=True):
        model.learn_one(row, label)
    model = model if way == "stream" else model.fit(X, y)
    model = model.forget(X[:1], y[:1]) if way == "forget" else model
    for (value,) in X:
        assert struct.pack("<d", value) not in pickle.dumps(model)


def test_text_models_of_two_rules_merge_only_where_the_rules_agree():
    old = nbfast.load(SAVED / "v1/text.nbf")
    new = type(old)(**old.get_params())
    for first, second in ((old, new), (new, old)):
        new.fit(["很好 😍", "很差 😡"], [0, 1])
        with pytest.raises(ValueError, match="cut by another rule"):
            first.merge(second)
        new.fit(["good film", "bad film"], [0, 1])
        assert {"cheap", "film"} <= set(first.merge(second).table(0).levels)


def test_a_pickle_keeps_its_metadata_hidden_names_and_requests():
    pickled = (SAVED / "v2/private_attributes.pickle").read_bytes()
    routed, nameless = pickle.loads(pickled)
    assert (routed.metadata_, routed.feature_names_in_) == ({"town": "Oslo"}, None)
    assert not hasattr(nameless, "feature_names_in_")
    assert routed.predict_one({"b": 0, "a": 9}) == nameless.predict_one({"b": 0, "a": 9}) == 1
    pytest.importorskip("sklearn")
    assert routed.get_metadata_routing().fit.requests == {"sample_weight": "w"}

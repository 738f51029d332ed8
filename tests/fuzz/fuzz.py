"""Fuzzes the parsers that nbfast wrote: python tests/fuzz/fuzz.py TARGET -max_total_time=60

.ci/fuzz makes the build that it needs. Make each finding a small test.
"""

import contextlib
import math
import re
import struct
import sys
import warnings
import zlib
from pathlib import Path

import atheris
import numpy as np
import pyarrow as pa
from scipy import sparse

with atheris.instrument_imports(include=["nbfast"]):
    import nbfast
    from nbfast._input.columns import factorize
    from nbfast._input.notation import Notation
    from nbfast._input.spelling import MARKERS
    from nbfast._input.times import time_text
    from nbfast._loading import from_bytes

sys.path.insert(0, str(Path(__file__).parents[1]))
import tokenisers

FILES = [path.read_bytes() for path in sorted(Path(__file__).parents[1].glob("saved/*/*.nbf"))]
MODELS = [from_bytes(data) for data in FILES]
COUNT_MODELS = [model for model in MODELS if hasattr(model, "feature_count_")]
JSON_VALUES = [b"0", b"-1", b"1.5", b"1e308", b"null", b"true", b'"a"', b"[]", b"{}", b"9" * 30]
NUMBERS = [0, 1, 2, -1, 0.5, 1e-320, 1e150, 1e299, 1e308, math.inf, math.nan]
CELLS = [*NUMBERS, None, True, 2**60, 10**400, "red", "?", "cheap pills", ["aa"], [1], b"", {}, 1j]
CELLS += [np.int8(1), np.float32(2), np.str_("red"), np.array([1]), np.ma.masked]
WORDS = ["", "a", "é", "red", "a string of over twelve bytes", None]
WORD_MODEL = nbfast.NaiveBayes().fit([{"x": word} for word in WORDS], range(len(WORDS)))


PIECES = [*"0123456789", *"-+.,:/ '$%eTZ", "", "00", "12", "31", "2031", "Jan", "th", "pm", " mg"]
NOTATIONS = [Notation(), Notation(decimal=",", form="#mg"), Notation("duration"), Notation("date")]
NOTATIONS += [Notation("date", order="day first"), Notation(has_hundreds=True, others="counted")]


def sums_to_one(probabilities):
    assert abs(sum(probabilities.values()) - 1) < 1e-9


def model_file(source):
    """Edits a saved model, and repairs its lengths and checksum to reach the checks behind them."""
    data = source.PickValueInList(FILES)
    end = 32 + struct.unpack_from("<Q", data, 16)[0]
    header, arrays = bytearray(data[32:end]), bytearray(data[end:-4])
    for _ in range(source.ConsumeIntInRange(1, 4)):
        edit = source.ConsumeIntInRange(0, 3)
        if edit == 0:
            at = 8 * source.ConsumeIntInRange(0, len(arrays) // 8 - 1)
            arrays[at : at + 8] = struct.pack("<d", source.PickValueInList(NUMBERS))
        elif edit == 1:  # for packed strings, and arrays of narrow integers
            at = source.ConsumeIntInRange(0, max(len(arrays) - 1, 0))
            arrays[at : at + 1] = source.ConsumeBytes(1)
        elif edit == 2:
            values = re.finditer(rb'"[^"]*"(?!:)|[\d.]+|null|true|false|\[[^][]*\]', bytes(header))
            start, stop = source.PickValueInList([value.span() for value in values])
            header[start:stop] = source.PickValueInList(JSON_VALUES)
        else:
            at = source.ConsumeIntInRange(0, len(header))
            header[at : at + source.ConsumeIntInRange(0, 3)] = source.ConsumeBytes(2)
    data = data[:16] + struct.pack("<QQ", len(header), len(arrays)) + header + arrays
    data = bytes(data) + struct.pack("<I", zlib.crc32(data))
    try:
        model = from_bytes(data)
    except ValueError:
        return
    with contextlib.suppress(ValueError):
        row = {} if isinstance(model, nbfast.NaiveBayes) else [1] * model.n_features_in_
        sums_to_one(model.predict_proba_one(row))
        model.learn_one(row, model.classes_[0]).explain(row)
    with contextlib.suppress(ValueError):
        scorer = from_bytes(data).scorer()
        sums_to_one(scorer.predict_proba_one([source.PickValueInList(WORDS)] * len(scorer.columns)))


def tokeniser(source):
    tokenisers.check_bytes(source.ConsumeBytes(source.ConsumeIntInRange(0, 40)))
    message = source.ConsumeUnicode(200)
    for rule, expected in tokenisers.expected(message).items():
        assert tokenisers.found(message, rule) == expected


def sparse_matrix(source):
    model, n_rows = source.PickValueInList(COUNT_MODELS), source.ConsumeIntInRange(1, 3)
    X = sparse.coo_array(np.ones((n_rows, 3))).asformat(source.PickValueInList(["csr", "csc"]))
    for _ in range(source.ConsumeIntInRange(1, 3)):
        name = source.PickValueInList(["indices", "indptr", "data"])
        array = getattr(X, name).astype(source.PickValueInList(["i4", "i8", "u1", "u8", ">i4"]))
        array = np.resize(array, max(1, len(array) + source.PickValueInList([0, 0, 0, 1, -1])))
        value = source.ConsumeInt(source.PickValueInList([1, 4, 8])) >> source.ConsumeIntInRange(
            0, 7
        )
        array[source.ConsumeIntInRange(0, len(array) - 1)] = np.array(value).astype(array.dtype)
        setattr(X, name, array)
    for call in (
        model.predict_one,
        model.explain,
        lambda X: model.empty().partial_fit(X, ["a"] * n_rows),
    ):
        with contextlib.suppress(ValueError):
            call(X)
    try:
        found = model.predict_proba(X)
    except ValueError:
        return
    X.check_format(full_check=True)
    summed = type(X)((X.data.astype(float), X.indices, X.indptr), X.shape).toarray()
    if np.abs(X.data.astype(float)).max(initial=0) < 1e4:
        np.testing.assert_allclose(found, model.predict_proba(summed), atol=1e-9)


def row_reader(source):
    model = source.PickValueInList(MODELS)
    keys = list(getattr(model, "feature_names_in_", range(model.n_features_in_)))
    cells = [source.PickValueInList(CELLS) if source.ConsumeBool() else 1 for _ in keys]
    named = {key: cell for key, cell in zip(keys, cells, strict=True) if source.ConsumeBool()}
    row = source.PickValueInList([cells, tuple(cells), cells[1:], named, named | {7: 1}])
    results = []
    for call in (
        lambda: model.predict_proba_one(row).values(),
        lambda: model.predict_proba([row])[0],
    ):
        try:
            results.append(list(call()))
        except ValueError as error:
            results.append(str(error))
    assert results[0] == results[1], (model, row, results)


def arrow_column(source):
    """Edits the buffers of strings or of their indices. pyarrow says which are still valid."""
    kind = source.PickValueInList([pa.string(), pa.large_string(), pa.string_view()])
    words = [source.PickValueInList(WORDS) for _ in range(source.ConsumeIntInRange(1, 20))]
    array, is_coded = pa.array(words, kind), source.ConsumeBool()
    indices = pa.array(range(len(words)), source.PickValueInList([pa.int8(), pa.uint32()]))
    edited = indices if is_coded and source.ConsumeBool() else array
    buffers = [memoryview(x).cast("B") for x in edited.buffers() if x is not None and x.size]
    for _ in range(source.ConsumeIntInRange(0, 2)):
        buffer = buffers[source.ConsumeIntInRange(0, len(buffers) - 1)]
        buffer[source.ConsumeIntInRange(0, len(buffer) - 1)] = source.ConsumeIntInRange(0, 255)
    array = array[source.ConsumeIntInRange(0, len(array) - 1) * (not is_coded) :]
    try:
        array.validate()  # the C interface gives no sizes, so the last offset must be true
        column = pa.DictionaryArray.from_arrays(indices, array, safe=False) if is_coded else array
        table = pa.table({"x": pa.chunked_array([column, column])})
    except (ValueError, IndexError):
        return
    try:
        table.validate(full=True)
    except (ValueError, IndexError):
        with contextlib.suppress(ValueError):
            WORD_MODEL.predict(table)
        return
    assert (WORD_MODEL.predict_proba(table) == WORD_MODEL.predict_proba(table.to_pylist())).all()


def number_or_date(source):
    """A string is read alike alone and in a block, and as Python reads it where Python can."""
    pieces = (source.PickValueInList(PIECES) for _ in range(source.ConsumeIntInRange(1, 14)))
    text = "".join(x or source.ConsumeUnicodeNoSurrogates(2) for x in pieces)
    for notation in NOTATIONS:
        alone, (numbers, forms) = notation.parse(text), notation.read(factorize([text]), MARKERS)
        in_a_block = forms.levels[0] if forms else numbers.values[0]
        assert alone == in_a_block or (math.isnan(alone) and math.isnan(in_a_block))
        if notation.measure != "number" and not forms and 0 <= alone < 1e9:
            assert notation.parse(time_text(alone, notation.measure)) == alone
    with contextlib.suppress(nbfast.CellError):
        model = nbfast.NaiveBayes().fit([[text], [text + "1"]], [0, 1])
        shares = model.predict_proba([[text]])[0].tolist()
        assert list(model.scorer().predict_proba_one([text]).values()) == shares


if __name__ == "__main__":
    targets = model_file, tokeniser, sparse_matrix, row_reader, arrow_column, number_or_date
    target = {f.__name__: f for f in targets}[sys.argv.pop(1)]
    warnings.simplefilter("ignore", UserWarning)
    atheris.Setup(sys.argv, lambda data: target(atheris.FuzzedDataProvider(data)))
    atheris.Fuzz()

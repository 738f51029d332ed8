"""The model file: from a state to bytes on disk, and back.

docs/format.md specifies it, and the older formats. Reading runs no code that a file names.
"""

import contextlib
import errno
import io
import json
import math
import os
import stat
import struct
import time
import zlib
from collections.abc import Callable, Mapping
from datetime import date
from typing import IO, Any, TypeAlias, TypeVar

import numpy as np

from .._input.cells import WrongType, as_name, plain
from .._input.labels import Classes, read_labels
from .._input.notation import MISSING, REFUSED, split_number
from .._input.schema import Schema
from .._input.times import NUMBER
from .._kernels.text.messages import WORDS_OF_FORMAT_1, pack, trim
from .._support.typing import Tree
from ..core._kernels.common import STAND_INS
from ..core._limits import MAX_ENTRIES
from ..core._types import Array
from .counts import dump_strings, expect, floats, narrowest, restore_counts
from .settings import Settings
from .state import State

T = TypeVar("T")
File: TypeAlias = str | os.PathLike[str] | IO[bytes]

MAGIC = b"\x89NBF\r\n\x1a\n"
VERSION = 4
_PREFIX = struct.Struct("<8sQQQ")  # magic, version, bytes of header, bytes of arrays
_CHECKSUM = struct.Struct("<I")
_DTYPES = {None: "<f8", "u1": "u1", "u2": "<u2", "u4": "<u4", "u8": "<u8"}  # by an array's tag
_SCALARS = {str, int, float, bool, type(None)}
_LABEL_DTYPES = {"str", "object", "bool", "float16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_PAUSES = [0.001 * i for i in range(64)] if os.name == "nt" else []
"""The pauses between tries, 2 s in all. Windows denies access to a file that is in use."""


# Writing a path so that neither the new bytes nor the old file can be lost.


def _patiently(call: Callable[[], T]) -> T:
    """Return what `call` does. On Windows, try again for a while if access is denied."""
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            return call()
        time.sleep(pause)
    return call()


def _write_path(path: "str | os.PathLike[str]", data: bytes) -> None:
    """Put `data` at a path, or where its link leads. A read-only file is refused."""
    try:
        old = os.stat(os.fspath(path))
    except FileNotFoundError:
        old = None
    if old and not stat.S_ISREG(old.st_mode):  # a FIFO or a device, which must stay what it is
        with open(path, "wb") as stream:
            stream.write(data)
        return
    target = os.fsdecode(os.path.realpath(path))
    if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only", target)
    _replace(target, data, old)
    # Flush the folder, so that the rename survives a crash. Windows and some file systems cannot.
    with contextlib.suppress(OSError):
        descriptor = os.open(os.path.dirname(target), os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _replace(target: str, data: bytes, old: os.stat_result | None) -> None:
    """Replace `target` in one step, so that a reader sees either the old bytes or the new."""
    temporary = os.path.join(os.path.dirname(target), f".nbfast-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if old:
                _inherit(temporary, old)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _patiently(lambda: os.replace(temporary, target))
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(temporary)
        raise


def _inherit(path: str, old: os.stat_result) -> None:
    """Give a file the old one's permissions, and its group and owner if this process may."""
    os.chmod(path, old.st_mode & 0o777)
    if hasattr(os, "chown"):
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):  # either may be refused alone
            with contextlib.suppress(OSError):
                os.chown(path, owner, group)


# Migrations. Each changes a tree of its format, in place, into one of the next format. The tree
# may hold anything, so a fault may raise nearly any error.


def _from_format_3(tree: Tree) -> None:
    if tree["class"] != "NaiveBayes":
        return
    statistic = tree["statistic"]
    statistic.update(
        notations=[_notation_from_format_3(*fields) for fields in statistic["notations"]],
        stream=False,
        shares=None,
        tallies=[],
    )
    for column in statistic["columns"]:
        column.update(forms=None)
        if column["type"] == "levels":
            column["apart"] = list(map(trim, column["apart"]))
        if column["type"] == "ngrams":
            column.update(may_mix=False)
    for joint in statistic["pairs"] + statistic.get("ferns", []):
        for bins in joint["cells"]:
            bins.update(forms=[])
    for ferns in statistic.get("ferns", []):
        ferns.update(stand_ins=np.zeros((len(ferns["cells"]), STAND_INS), np.uint8))
        filled = np.flatnonzero(ferns["lengths"])
        ferns.update(filled=narrowest(filled), lengths=ferns["lengths"][filled])


def _notation_from_format_3(
    column: int, measure: str, decimal: str, unit: str, order: str, skips_strays: bool
) -> Tree:
    """Return a notation that takes the same strings. It has no forms, then or later."""
    expect(type(skips_strays) is bool and decimal in (".", ","), "a notation is not valid")
    return {
        "column": column,
        "measure": measure,
        "form": split_number(f"1 {unit}", ".").form,
        "decimal": decimal if measure == NUMBER else "",
        "order": order,
        "others": MISSING if skips_strays else REFUSED,
        "is_plain": decimal == "." and not (unit or skips_strays),
    }


def _from_format_2(tree: Tree) -> None:
    tree.update(positional=False)
    if tree["class"] != "NaiveBayes":
        tree["grows"] = tree["ragged"]  # only dicts made such a model ragged
        return
    tree["settings"].update(ferns=None)
    tree["statistic"].update(identifiers=[], notations=[])
    for column in tree["statistic"]["columns"]:
        if column["type"] == "levels":
            column.update(joins=False, apart=[], spellings=[])
        if column["type"] == "cells":
            column.update(grid=None, outer=[])
        for family in column.get("families", ()):  # a text column has one for each n-gram type
            family["keys"] = dump_strings(*pack(family["keys"]))
            for name in ("lengths", "classes"):
                numbers = floats(family, name, (None,))
                expect(
                    ((numbers % 1 == 0) & (numbers >= 0) & (numbers < 2**31)).all(),
                    f"{name} are amiss",
                )
                family[name] = narrowest(numbers)


def _from_format_1(tree: Tree) -> None:
    tree.update(ragged=False, metadata=None)
    if tree["class"] != "NaiveBayes":
        return
    tree["settings"].update(pairs=None, missing="skip")
    if tree["params"] is not None:
        tree["params"].update(missing="skip")
    tree["statistic"]["pairs"] = []
    rows = tree["class_counts"]["totals"]
    for column in tree["statistic"]["columns"]:
        column["unlisted"] = None
        if column["type"] == "tokens":
            column.update(rule=WORDS_OF_FORMAT_1, families=[_by_entries(column)])
        elif tree["grows"] is True and (column["totals"] < rows * (1 - 1e-9)).any():
            # The file does not tell a key that was absent from a missing value.
            tree["ragged"] = True


def _by_entries(column: Tree) -> Tree:
    """Take a text column's dense counts out of it, and return them as its tokens' entries."""
    dense = floats(column, "counts", (None, len(column["totals"])))
    family = {name: column.pop(name) for name in ("keys", "counts", "totals", "peak")}
    lengths = np.count_nonzero(dense, axis=1)
    return family | {
        "keys": [key for key, n in zip(family["keys"], lengths, strict=True) if n],
        "lengths": lengths[lengths > 0].astype(np.float64),
        "classes": dense.nonzero()[1].astype(np.float64),
        "counts": dense[dense != 0],
    }


# The envelope: a tree of plain values and arrays, to bytes and back.


def _tagged(value: Any, arrays: list[Array]) -> Any:
    """Return a tree as JSON data, with a tag for each tuple, array, or dict that JSON lacks.

    The arrays themselves are appended to `arrays`, in the order in which `decode` meets their tags.
    """
    if isinstance(value, np.ndarray):
        dtype = f"u{value.itemsize}" if value.dtype.kind == "u" else "f8"
        arrays.append(np.ascontiguousarray(value, f"<{dtype}"))
        arrays.append(np.zeros(-arrays[-1].nbytes % 8, np.uint8))  # pads it to a multiple of 8
        return {"$array": value.shape} | ({} if dtype == "f8" else {"dtype": dtype})
    if isinstance(value, tuple):
        return {"$tuple": _tagged(list(value), arrays)}
    if isinstance(value, list) and not set(map(type, value)) <= _SCALARS:
        return [_tagged(item, arrays) for item in value]
    if isinstance(value, dict):
        items = {key: _tagged(item, arrays) for key, item in value.items()}
        if all(isinstance(key, str) and not key.startswith("$") for key in items):
            return items
        return {"$map": list(items.items())}
    return value


def encode(tree: Tree) -> bytes:
    """Return the bytes of a model file: a prefix, a JSON header, the arrays and a checksum."""
    arrays: list[Array] = []
    text = json.dumps(
        _tagged(tree, arrays), ensure_ascii=False, allow_nan=False, separators=(",", ":")
    )
    header = text.encode("utf-8", "surrogatepass")
    header += b" " * (-len(header) % 8)
    prefix = _PREFIX.pack(MAGIC, VERSION, len(header), sum(array.nbytes for array in arrays))
    parts: list[Any] = [prefix, header, *(array.reshape(-1).data for array in arrays)]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def check_version(version: int) -> None:
    """Refuse a format version that is newer than this release reads."""
    if version > VERSION:
        raise ValueError(
            f"the model has format version {version}, which is newer than this nbfast reads "
            f"({VERSION}); upgrade nbfast, unless the file is damaged"
        )


def _read_prefix(prefix: bytes, size: int) -> tuple[int, int]:
    """Check a file's first bytes against its size. Return its version and its header's length."""
    if prefix[: len(MAGIC)] != MAGIC[: len(prefix)]:
        raise ValueError("this is not an nbfast model file, or its first bytes are damaged")
    if size < _PREFIX.size:
        raise ValueError(f"the model file is truncated: it has only {size} bytes")
    _, version, header, arrays = _PREFIX.unpack_from(prefix)
    check_version(version)
    expected = _PREFIX.size + header + arrays + _CHECKSUM.size
    if size != expected or version < 1:
        fault = "truncated or damaged" if size < expected else "damaged"
        raise ValueError(f"the model file is {fault}: it has {size} bytes and describes {expected}")
    return version, header


def inconsistent(reason: object) -> ValueError:
    """Return the error for a file whose checksum matches, but whose contents are not valid."""
    return ValueError(f"the model file is inconsistent: {reason}")


def _refuse_constant(name: str) -> None:
    """Refuse NaN and Infinity, which Python's JSON parser would otherwise take."""
    raise ValueError(f"its header holds {name}")


def decode(data: bytes | bytearray) -> Any:
    """Return a model file's tree, in the current format.

    Its large arrays take over the memory of a bytearray.
    """
    version, header_size = _read_prefix(bytes(data[: _PREFIX.size]), len(data))
    start = _PREFIX.size + header_size  # of the arrays
    end = len(data) - _CHECKSUM.size
    if zlib.crc32(memoryview(data)[:end]) != _CHECKSUM.unpack_from(data, end)[0]:
        raise ValueError("the model file is damaged: its checksum does not match")
    position = start

    def untagged(item: Tree) -> Any:
        """Undo `_tagged` for one JSON object. An array is read from `position`."""
        nonlocal position
        if "$tuple" in item:
            return tuple(item["$tuple"])
        if "$map" in item:
            return dict(item["$map"])
        if "$array" not in item:
            return item
        shape, dtype = item["$array"], np.dtype(_DTYPES[item.get("dtype")])
        if len(shape) > 2 or not all(type(size) is int and 0 <= size < 2**40 for size in shape):
            raise ValueError("an array's shape is not valid")
        count = math.prod(shape)
        if dtype.itemsize * count > end - position:
            raise ValueError(f"it cannot hold an array of shape {shape}")
        array = np.frombuffer(data, dtype, count, position).reshape(shape)
        position += array.nbytes + -array.nbytes % 8
        # A small array is copied, so that it does not keep all the file's bytes alive.
        is_viewed = array.nbytes > len(data) // 64 and array.flags.behaved
        return array.astype(dtype.newbyteorder("="), copy=not is_viewed)

    try:
        text = data[_PREFIX.size : start].decode("utf-8", "surrogatepass")
        tree = json.loads(text, object_hook=untagged, parse_constant=_refuse_constant)
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise inconsistent(error) from error
    if position != end:
        raise inconsistent("it holds bytes that belong to no array")
    try:
        for migrate in (_from_format_1, _from_format_2, _from_format_3)[version - 1 :]:
            migrate(tree)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise inconsistent(f"it is not of format {version}: {error}") from error
    return tree


# Reading and writing a path or a stream.


def _is_stream(file: File, method: str) -> bool:
    """Return whether `file` is a stream with this method, and no path. Text mode is refused."""
    if isinstance(file, io.TextIOBase):
        raise TypeError("the file was opened as text; give a path, or open it in binary mode")
    return hasattr(file, method) and not isinstance(file, os.PathLike)


def _read_up_to(stream: IO[bytes], size: int, data: bytearray) -> bytearray:
    """Append at most `size` bytes to `data`, in chunks, so a damaged size cannot exhaust memory."""
    while size > 0 and (chunk := stream.read(min(size, 1 << 20))):
        data += chunk
        size -= len(chunk)
    return data


def _read_model(stream: IO[bytes]) -> bytearray:
    """Read as many bytes as the model's prefix describes, or stop at a prefix that is not one."""
    data = _read_up_to(stream, _PREFIX.size, bytearray())
    if len(data) < _PREFIX.size or not data.startswith(MAGIC):
        return data
    _, version, header, arrays = _PREFIX.unpack(data)
    check_version(version)
    return _read_up_to(stream, header + arrays + _CHECKSUM.size, data)


def read(file: Any) -> bytearray:
    """Return the bytes at a path or in a stream. It is `decode` that finds any fault in them."""
    if _is_stream(file, "read"):
        return _read_model(file)
    with _patiently(lambda: open(os.fspath(file), "rb")) as stream:
        # A file must hold nothing but the model. If it has a further byte, `decode` refuses it.
        return _read_up_to(stream, 1, _read_model(stream))


def _write_all(stream: Any, data: bytes) -> None:
    """Write all of `data` to a stream.

    An unbuffered file may take only a part. Other objects may not say how much they took.
    """
    rest: Any = data
    while len(rest):
        taken = stream.write(rest)
        if not isinstance(taken, int) and not isinstance(stream, io.RawIOBase):
            return
        if not taken:
            raise OSError(f"the file took only {len(data) - len(rest):,} of {len(data):,} bytes")
        rest = memoryview(rest)[taken:]


def write(file: Any, data: bytes) -> None:
    """Write bytes to a stream or a path.

    An error about a path names that path. It would otherwise name the temporary file, or no file at
    all if the disk is full.
    """
    if _is_stream(file, "write"):
        _write_all(file, data)
        return
    try:
        _write_path(file, data)
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(file)) from None


# A state as a tree of plain values, and back.


def dump_state(state: State) -> Tree:
    """Return the tree of a state, whose classes must be sorted. The backend adds the terms."""
    schema = state.schema
    dtype = state.classes.array.dtype
    return {
        "settings": state.settings.arguments(),
        "named": schema.named,
        "grows": schema.grows,
        "ragged": schema.ragged,
        "positional": schema.positional,
        "float32": schema.is_float32,
        "labels": list(state.classes.labels),
        "label_dtype": "str" if dtype.kind == "U" else dtype.name,
        "class_counts": state.class_counts.dump(),
    }


def restore_state(tree: Tree, settings: Settings) -> State:
    """Return a file's state, without its terms.

    The tree may hold anything, so a fault may raise nearly any error.
    """
    schema = _restore_schema(tree)
    classes = _restore_classes(tree)
    counts = restore_counts(tree["class_counts"], 1, len(classes))
    return State(settings, schema, classes, counts, {})


def _restore_schema(tree: Tree) -> Schema:
    """Return a file's columns, once they are checked."""
    columns = tree["columns"]  # a list of them, or their number
    flags = [tree[name] for name in ("named", "grows", "float32", "ragged", "positional")]
    expect(set(map(type, flags)) == {bool}, "a flag is not a boolean")
    named, grows, is_float32, ragged, positional = flags
    size = len(columns) if type(columns) is list else columns
    expect(type(size) is int and size > 0, "there are no columns")
    if named:
        names = set(map(plain, columns)) - {None}
        expect(len(names) == size, "the columns' names are not distinct")
    elif type(columns) is list:
        expect(columns == list(range(size)), "the columns are not numbered in order")
    return Schema(size, columns if named else None, grows, is_float32, ragged, positional)


def _restore_classes(tree: Tree) -> Classes:
    """Return a file's classes, once they are checked."""
    labels = tree["labels"]
    dtype = tree["label_dtype"]
    expect(type(labels) is list and dtype in _LABEL_DTYPES, "the labels' type is not known")
    classes = Classes(read_labels(labels, n_rows=None, owner="a model").found, dtype)
    with np.errstate(over="ignore"):
        in_order = list(classes.labels) == labels
    expect(in_order, "the labels are not distinct, sorted and of their type")
    return classes


# Arguments and metadata as plain values.


def portable(value: Any) -> Any:
    """Return a checked argument as plain values, which a model file can hold."""
    if isinstance(value, Mapping):
        return {as_name(key): portable(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(portable, value))
    if not isinstance(value, str) and hasattr(value, "__iter__"):
        return list(map(portable, value))
    return as_name(value) if isinstance(value, date) else plain(value)


def _n_items(value: Any, known: dict[int, int]) -> int:
    """Count the items that JSON would write. A shared list counts each time that it occurs.

    `known` remembers the count of each container by its id, so that it is walked only once.
    """
    if not isinstance(value, list | tuple | dict):
        return 1
    if id(value) not in known:
        items = value.values() if isinstance(value, dict) else value
        known[id(value)] = 1 + sum(_n_items(item, known) for item in items)
    return known[id(value)]


def as_json(metadata: Any) -> str:
    """Return metadata as JSON text, or refuse it if it is no JSON data or is too large."""
    try:
        if _n_items(metadata, {}) > MAX_ENTRIES:
            raise ValueError("it has more than 2**27 items")
        return json.dumps(metadata, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise WrongType(f"metadata must be JSON data: {error}") from None

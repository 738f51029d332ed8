"""The model file: from a state to bytes on disk, and back. See docs/format.md."""

import contextlib
import errno
import io
import math
import os
import stat
import struct
import time
import zlib
from collections.abc import Callable
from typing import IO, Any, TypeAlias, TypeVar

import numpy as np

from .._input.cells import plain
from .._input.labels import Classes, read_labels
from .._input.notation import MISSING, REFUSED, split_number
from .._input.schema import Schema
from .._input.times import NUMBER
from .._kernels.text.messages import WORDS_OF_FORMAT_1, pack, trim
from .._support.typing import Tree
from ..core._kernels.common import STAND_INS
from ..core._types import Array
from .counts import dump_strings, expect, floats, narrowest, restore_counts
from .settings import Settings
from .state import State

# Puts bytes in a file so that neither they nor the old file can be lost.

T = TypeVar("T")
_PAUSES = [0.001 * i for i in range(64)] if os.name == "nt" else []
"""Two seconds in all. Windows denies access to a file that another process has in use."""


def _patiently(call: Callable[[], T]) -> T:
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            return call()
        time.sleep(pause)
    return call()


def open_to_read(path: "str | os.PathLike[str]") -> IO[bytes]:
    return _patiently(lambda: open(os.fspath(path), "rb"))


def write_whole(path: "str | os.PathLike[str]", data: bytes) -> None:
    """An error names `path`: not the temporary file, and not none, as a full disk's would."""
    try:
        _write(path, data)
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


def _write(path: "str | os.PathLike[str]", data: bytes) -> None:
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
    with contextlib.suppress(OSError):  # Windows and some file systems cannot
        _sync_folder(os.path.dirname(target))


def _replace(target: str, data: bytes, old: os.stat_result | None) -> None:
    """In one step, so that a reader sees the old bytes or the new."""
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
    """The old file's permissions, and its group and owner where this process may give them."""
    os.chmod(path, old.st_mode & 0o777)
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):
            os.chown(path, -1, old.st_gid)
        with contextlib.suppress(OSError):
            os.chown(path, old.st_uid, -1)


def _sync_folder(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


# Brings the tree of an older model file up to today's format. See docs/format.md.


def migrate(tree: Tree, version: int) -> None:
    """In place. The tree may hold anything, so a fault may raise nearly any error."""
    for step in (_from_format_1, _from_format_2, _from_format_3)[version - 1 :]:
        step(tree)


def _from_format_3(tree: Tree) -> None:
    if tree["class"] != "NaiveBayes":
        return
    statistic = tree["statistic"]
    notations = [_notation_from_format_3(*fields) for fields in statistic["notations"]]
    statistic.update(notations=notations, stream=False, shares=None, tallies=[])
    for column in statistic["columns"]:
        column.update(forms=None)
        if column["type"] == "levels":
            column["apart"] = list(map(trim, column["apart"]))
    for joint in statistic["pairs"] + statistic.get("ferns", []):
        for bins in joint["cells"]:
            bins.update(forms=[])
    for ferns in statistic.get("ferns", []):
        ferns.update(stand_ins=np.zeros((len(ferns["cells"]), STAND_INS), np.uint8))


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
        for of_type in column.get("families", ()):
            of_type["keys"] = dump_strings(*pack(of_type["keys"]))
            for name in ("lengths", "classes"):
                numbers = floats(of_type, name, (None,))
                expect(
                    ((numbers % 1 == 0) & (numbers >= 0) & (numbers < 2**31)).all(),
                    f"{name} are amiss",
                )
                of_type[name] = narrowest(numbers)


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
    """Moves a text column's dense counts into the entries of its tokens."""
    dense = floats(column, "counts", (None, len(column["totals"])))
    of_type = {name: column.pop(name) for name in ("keys", "counts", "totals", "peak")}
    lengths = np.count_nonzero(dense, axis=1)
    return of_type | {
        "keys": [key for key, n in zip(of_type["keys"], lengths, strict=True) if n],
        "lengths": lengths[lengths > 0].astype(np.float64),
        "classes": dense.nonzero()[1].astype(np.float64),
        "counts": dense[dense != 0],
    }


# The model file's envelope: a tree of plain values and arrays, to bytes and back.
#
# docs/format.md specifies it. Reading runs no code that a file names.

File: TypeAlias = str | os.PathLike[str] | IO[bytes]
MAGIC = b"\x89NBF\r\n\x1a\n"
VERSION = 4
_PREFIX = struct.Struct("<8sQQQ")  # magic, version, bytes of header, bytes of arrays
_CHECKSUM = struct.Struct("<I")
_DTYPES = {None: "<f8", "u1": "u1", "u2": "<u2", "u4": "<u4", "u8": "<u8"}
_SCALARS = {str, int, float, bool, type(None)}


def _tagged(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.ndarray):
        dtype = f"u{value.itemsize}" if value.dtype.kind == "u" else "f8"
        arrays.append(np.ascontiguousarray(value, f"<{dtype}"))
        arrays.append(np.zeros(-arrays[-1].nbytes % 8, np.uint8))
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
    import json  # here, because most programs that import nbfast never need it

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
    if version > VERSION:
        raise ValueError(
            f"the model has format version {version}, which is newer than this nbfast reads "
            f"({VERSION}); upgrade nbfast, unless the file is damaged"
        )


def _read_prefix(prefix: bytes, size: int) -> int:
    """Check a file's first bytes against its size, and return the header's length."""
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
    return header


def inconsistent(reason: object) -> ValueError:
    return ValueError(f"the model file is inconsistent: {reason}")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"its header holds {name}")


def decode(data: bytes | bytearray) -> Any:
    """The tree, in today's format. Its large arrays take over a bytearray's memory."""
    import json

    start = _PREFIX.size + _read_prefix(bytes(data[: _PREFIX.size]), len(data))
    end = len(data) - _CHECKSUM.size
    if zlib.crc32(memoryview(data)[:end]) != _CHECKSUM.unpack_from(data, end)[0]:
        raise ValueError("the model file is damaged: its checksum does not match")
    position = start

    def untagged(item: Tree) -> Any:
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
        is_viewed = array.nbytes > len(data) // 64 and array.flags.behaved
        return array.astype(dtype.newbyteorder("="), copy=not is_viewed)

    try:
        text = data[_PREFIX.size : start].decode("utf-8", "surrogatepass")
        tree = json.loads(text, object_hook=untagged, parse_constant=_refuse_constant)
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise inconsistent(error) from error
    if position != end:
        raise inconsistent("it holds bytes that belong to no array")
    version = _PREFIX.unpack_from(data)[1]
    try:
        migrate(tree, version)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise inconsistent(f"it is not of format {version}: {error}") from error
    return tree


def _is_stream(file: File, method: str) -> bool:
    if isinstance(file, io.TextIOBase):
        raise TypeError("the file was opened as text; give a path, or open it in binary mode")
    return hasattr(file, method) and not isinstance(file, os.PathLike)


def _read_up_to(stream: IO[bytes], size: int, data: bytearray) -> bytearray:
    """Add to `data` in pieces, so that a damaged size allocates no more than there is."""
    while size > 0 and (piece := stream.read(min(size, 1 << 20))):
        data += piece
        size -= len(piece)
    return data


def _read_model(stream: IO[bytes]) -> bytearray:
    data = _read_up_to(stream, _PREFIX.size, bytearray())
    if len(data) < _PREFIX.size or not data.startswith(MAGIC):
        return data
    _, version, header, arrays = _PREFIX.unpack(data)
    check_version(version)
    return _read_up_to(stream, header + arrays + _CHECKSUM.size, data)


def read(file: Any) -> bytearray:
    """The bytes for `decode`, which says what is wrong with them."""
    if _is_stream(file, "read"):
        return _read_model(file)
    with open_to_read(file) as stream:
        return _read_up_to(stream, 1, _read_model(stream))  # a file holds nothing but the model


def _write_all(stream: Any, data: bytes) -> None:
    """An unbuffered file may take only a part. Other objects may not say how much they took."""
    rest: Any = data
    while len(rest):
        taken = stream.write(rest)
        if not isinstance(taken, int) and not isinstance(stream, io.RawIOBase):
            return
        if not taken:
            raise OSError(f"the file took only {len(data) - len(rest):,} of {len(data):,} bytes")
        rest = memoryview(rest)[taken:]


def write(file: Any, data: bytes) -> None:
    if _is_stream(file, "write"):
        _write_all(file, data)
    else:
        write_whole(file, data)


# A state as the tree of plain values that a model file holds, and back. See docs/format.md.

_LABEL_DTYPES = {"str", "object", "bool", "float16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def dump_state(state: State) -> Tree:
    """All but the terms, which the model's backend adds. The classes must be sorted."""
    schema, dtype = state.schema, state.classes.array.dtype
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
    """A state without terms. The tree may hold anything, so a fault may raise nearly any error."""
    schema, classes = _restore_schema(tree), _restore_classes(tree)
    counts = restore_counts(tree["class_counts"], 1, len(classes))
    return State(settings, schema, classes, counts, {})


def _restore_schema(tree: Tree) -> Schema:
    columns = tree["columns"]
    flags = [tree[x] for x in ("named", "grows", "float32", "ragged", "positional")]
    expect(set(map(type, flags)) == {bool}, "a flag is not a boolean")
    named, *others = flags
    size = len(columns) if type(columns) is list else columns
    expect(type(size) is int and size > 0, "there are no columns")
    if named:
        names = set(map(plain, columns)) - {None}
        expect(len(names) == size, "the columns' names are not distinct")
    elif type(columns) is list:
        expect(columns == list(range(size)), "the columns are not numbered in order")
    return Schema(size, columns if named else None, *others)


def _restore_classes(tree: Tree) -> Classes:
    labels, dtype = tree["labels"], tree["label_dtype"]
    expect(type(labels) is list and dtype in _LABEL_DTYPES, "the labels' type is not known")
    classes = Classes(read_labels(labels, None, "a model").found, dtype)
    with np.errstate(over="ignore"):
        in_order = list(classes.labels) == labels
    expect(in_order, "the labels are not distinct, sorted and of their type")
    return classes

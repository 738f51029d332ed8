"""The model file's envelope: a tree of plain values and arrays, to bytes and back.

docs/format.md specifies it. Reading runs no code that a file names.
"""

import io
import math
import os
import struct
import zlib
from typing import IO, Any, TypeAlias

import numpy as np

from .._support.typing import Tree
from ..core._types import Array
from .files import open_to_read, write_whole
from .migration import migrate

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

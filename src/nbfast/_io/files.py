"""Puts bytes in a file so that neither they nor the old file can be lost."""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Callable
from typing import IO, TypeVar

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

"""Atomic replacement of a file, without widening who can read it."""

import errno
import os
import stat
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO


def _copy_permissions(existing: os.stat_result, path: Path) -> None:
    mode = stat.S_IMODE(existing.st_mode)
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(path, existing.st_uid, -1)
        try:
            os.chown(path, -1, existing.st_gid)
        except OSError:  # the group permissions would apply to another group
            mode &= ~stat.S_IRWXG
    path.chmod(mode)


def _replace_file(target: Path, write: Callable[[BinaryIO], None]) -> None:
    existing = target.stat() if target.exists() else None
    if existing and not stat.S_ISREG(existing.st_mode):
        code = errno.EISDIR if target.is_dir() else errno.EINVAL
        raise OSError(code, "Cannot save a model to a path that is not a regular file")
    if existing and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.tmp")
    mode = existing.st_mode & 0o600 if existing else 0o666
    try:
        with open(temporary_path, "xb", opener=partial(os.open, mode=mode)) as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        if existing:
            _copy_permissions(existing, temporary_path)
        temporary_path.replace(target)
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def write_atomically(path: str | os.PathLike[str], write: Callable[[BinaryIO], None]) -> None:
    """Call `write` on a temporary file, then rename it to `path`. Errors name `path`."""
    try:
        _replace_file(Path(path).resolve(), write)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None

"""Puts what cannot be made again on the disk, so that a power loss cannot take it.

A rename alone survives a kill. After a power loss the new name may be missing, or its file empty.
"""

import errno
import os
import stat
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Union

# Flushing a whole file system also waits for what other programs have written to it.
_FEW = 16


def flush(path: Union[str, Path], whole_file_system: bool = False) -> None:
    """A file's content, or a folder's names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        (_syncfs if whole_file_system else os.fsync)(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # the file system has no such thing
            error.filename = str(path)
            raise
    finally:
        os.close(descriptor)


def flush_all(paths: Collection[str]) -> None:
    """On Linux each `fsync` waits for the drive, and `syncfs` waits once for them all."""
    at_once = len(paths) > _FEW and sys.platform == "linux"
    if at_once:
        one_of_each_folder = {path.rpartition("/")[0]: path for path in paths}.values()
        paths = {os.stat(path).st_dev: path for path in one_of_each_folder}.values()
    for path in paths:
        flush(path, whole_file_system=at_once)


def _syncfs(descriptor: int) -> None:
    import ctypes

    if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def flush_tree(path: Path) -> None:
    """A file, or a folder with all in it that we may read. Links are not followed."""
    with suppress(PermissionError):
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            for entry in path.iterdir():
                flush_tree(entry)
        if stat.S_ISDIR(mode) or stat.S_ISREG(mode):
            flush(path)


def make_folders(path: Path) -> None:
    if not path.is_dir():
        make_folders(path.parent)
        path.mkdir(exist_ok=True)
        flush(path.parent)


def publish(draft: Path, path: Path) -> None:
    """Renames a file or a folder: its content reaches the disk first, and then its name."""
    flush_tree(draft)
    make_folders(path.parent)
    draft.replace(path)
    flush(path.parent)

"""The entries of files on disk, without reading a file that is known to be unchanged."""

import hashlib
import os
import time
from pathlib import Path
from typing import BinaryIO, Callable, Union

from gpubench.contract.manifest import FileListing
from gpubench.storage import stored

# A file that changed this recently could change again without its times moving.
SETTLED_NS = 2_000_000_000


def read_content(path: Union[str, Path]) -> str:
    with open(path, "rb", buffering=0) as file:
        return content_from(file)


def content_from(file: BinaryIO, copy: Callable[[bytes], object] = lambda block: None) -> str:
    """`copy` is given the very bytes that are hashed."""
    digest, size = hashlib.sha256(), 0
    while block := file.read(1 << 18):
        digest.update(block)
        copy(block)
        size += len(block)
    return f"{digest.hexdigest()[:32]}-{size}"


def signature(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Hasher:
    """Gives the entries of files below `root`, reading only those whose signature has moved."""

    def __init__(self, root: Path, cache: Path) -> None:
        self._root = os.path.join(root, "")
        self._cache = cache
        self._known = (stored.load_cached(cache, FileListing) or FileListing({})).files
        self._seen: dict[str, str] = {}
        self._settled_before = time.time_ns() - SETTLED_NS

    def entry(self, path: str, status: os.stat_result) -> str:
        current = signature(status)
        known, _, content = self._known.get(path, "").partition(" ")
        if known != current:
            content = read_content(self._root + path)
        if max(status.st_ctime_ns, status.st_mtime_ns) < self._settled_before:
            self._seen[path] = f"{current} {content}"
        return content + "x" if status.st_mode & 0o100 else content

    def save(self, keep_unseen: bool = False) -> None:
        files = {**self._known, **self._seen} if keep_unseen else self._seen
        if files != self._known:
            stored.save(self._cache, FileListing(files))

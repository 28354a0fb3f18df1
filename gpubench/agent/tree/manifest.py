"""What a tree is: each file's path, and an entry that stands for its content.

An entry is `DIGEST-SIZE`, followed by `x` for an executable file. Links are followed when the
project is read, so a tree holds plain files only.
"""

import hashlib
import os
import time
from pathlib import Path
from typing import NamedTuple, Union

from gpubench.agent import stored

Manifest = dict[str, str]

# A file that changed this recently could change again without its times moving.
_SETTLED_NS = 2_000_000_000


class Listing(NamedTuple):
    """A mapping of paths, as a file."""

    files: dict[str, str]


class Changes(NamedTuple):
    added: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


def key_of(*parts: object) -> str:
    """A hash of values whose `repr` is stable."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def tree_hash(manifest: Manifest) -> str:
    lines = sorted(f"{path}\0{entry}\0" for path, entry in manifest.items())
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()[:24]


def difference(old: Manifest, new: Manifest) -> Changes:
    return Changes(
        added=tuple(sorted(new.keys() - old.keys())),
        changed=tuple(sorted(path for path in new if old.get(path, new[path]) != new[path])),
        removed=tuple(sorted(old.keys() - new.keys())),
    )


def size_of(entry: str) -> int:
    return int(entry.partition("-")[2].rstrip("x"))


def is_executable(entry: str) -> bool:
    return entry.endswith("x")


def content_of(entry: str) -> str:
    """The entry without its mode."""
    return entry.rstrip("x")


def read_content(path: Union[str, Path]) -> str:
    digest, size = hashlib.sha256(), 0
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 18):
            digest.update(block)
            size += len(block)
    return f"{digest.hexdigest()[:32]}-{size}"


def signature(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Hasher:
    """Gives the entries of files below `root`, reading only those whose signature has moved."""

    def __init__(self, root: Path, cache: Path) -> None:
        self._root = os.path.join(root, "")
        self._cache = cache
        self._known = (stored.load_cached(cache, Listing) or Listing({})).files
        self._seen: dict[str, str] = {}
        self._settled_before = time.time_ns() - _SETTLED_NS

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
            stored.save(self._cache, Listing(files))

"""Handlers that list the host's files and send them to the laptop."""

import glob
import hashlib
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from gpubench.agent.codec import event
from gpubench.agent.context import Context
from gpubench.agent.errors import Failed
from gpubench.agent.site import Site

_CHUNK_BYTES = 1 << 19
_UNKNOWN_SIZE = 64 << 20  # files in /proc claim to be empty


class Search(NamedTuple):
    site: Site
    patterns: tuple[str, ...]  # paths or globs; relative ones start at the host's `dir`


class HostFile(NamedTuple):
    path: str  # absolute
    name: str  # from `dir` if it is in there; else from the folder of what the pattern matched
    size: int
    executable: bool = False


class Found(NamedTuple):
    files: tuple[HostFile, ...]
    passed_over: tuple[str, ...] = ()  # what is neither a file nor a folder to enter


class Wanted(NamedTuple):
    path: str
    offset: int = 0  # the laptop has this much already…
    digest: str = ""  # …with this SHA-256


@event
class Chunk(NamedTuple):
    """Of the file at position `file` in the request. The last one has the whole file's SHA-256."""

    file: int
    offset: int
    data: bytes
    digest: str = ""


def search(context: Context, request: Search) -> Found:
    root = os.path.join(request.site.mirror, "")
    files, passed_over = {}, []
    for pattern in request.patterns:
        for match in _matches(request.site, root, pattern):
            base = root if f"{match}/".startswith(root) else os.path.dirname(match)
            for path in _below(match):
                try:
                    status = os.stat(path)
                except OSError:
                    status = os.lstat(path)
                if stat.S_ISREG(status.st_mode):
                    name = os.path.relpath(path, base)
                    files[path] = HostFile(path, name, status.st_size, bool(status.st_mode & 0o100))
                else:
                    passed_over.append(path)
    return Found(tuple(files.values()), tuple(passed_over))


def _matches(site: Site, root: str, pattern: str) -> list[str]:
    """A path that exists is taken as it is, whatever characters it has."""
    pattern = os.path.expanduser(pattern)
    literal = os.path.join(root, pattern)
    if os.path.lexists(literal):
        return [os.path.normpath(literal)]
    matches = glob.glob(os.path.join(glob.escape(root), pattern), recursive=True)
    if not matches:
        raise Failed(f"nothing matches {pattern}", where=f"{site.name}:{root}")
    return sorted(map(os.path.normpath, matches))


def _below(path: str) -> Iterator[str]:
    """Links to folders are listed, not entered. gpubench's own state comes only when named."""
    if not os.path.isdir(path):
        yield path
        return
    for item in sorted(os.scandir(path), key=lambda item: item.name):
        if not item.is_dir(follow_symlinks=False):
            yield item.path
        elif item.name != ".gpubench":
            yield from _below(item.path)


def send(context: Context, files: tuple[Wanted, ...]) -> None:
    """A file that is growing is sent up to the size that it had when it was opened."""
    for number, wanted in enumerate(files):
        with open(wanted.path, "rb") as file:
            size = os.fstat(file.fileno()).st_size or _UNKNOWN_SIZE
            digest = hashlib.sha256()
            for data in _chunks(context, file, wanted.offset):
                digest.update(data)
            if digest.hexdigest() != wanted.digest:  # not what the laptop has: start over
                digest = hashlib.sha256()
                file.seek(0)
            for data in _chunks(context, file, size):
                digest.update(data)
                context.emit(Chunk(number, file.tell() - len(data), data))
            context.emit(Chunk(number, file.tell(), b"", digest.hexdigest()))


def _chunks(context: Context, file: BinaryIO, end: int) -> Iterator[bytes]:
    while data := file.read(max(0, min(_CHUNK_BYTES, end - file.tell()))):
        context.sleep(0)
        yield data

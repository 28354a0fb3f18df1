"""Handlers that list the host's files and send them to the laptop."""

import errno
import hashlib
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO

from gpubench.agent.context import Context
from gpubench.agent.hostfiles.locate import Locator, Match, below, within
from gpubench.contract.files import Chunk, Chunks, Content, Found, HostFile, Search, WantedFile

_CHUNK_BYTES = 1 << 19
_CHUNKS_TOGETHER = 128
_UNKNOWN_SIZE = 64 << 20  # files in /proc claim to be empty


def open_regular(path: str) -> BinaryIO:
    return open(_descriptor(path), "rb")


def _descriptor(path: str) -> int:
    """Never of a device, which opening may disturb, and never waiting on a pipe."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(errno.EINVAL, "not a regular file", path)
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)


def describe(mirror: str, match: Match, path: str, status: os.stat_result) -> HostFile:
    elsewhere = not match.package and not within(path, mirror)
    executable = bool(status.st_mode & 0o100)
    return HostFile(
        path, match.name(path), status.st_size, executable, match.in_package(path), elsewhere
    )


def search(context: Context, request: Search) -> Found:
    locator, mirror = Locator(request.site), os.path.normpath(request.site.mirror)
    files: dict[str, HostFile] = {}
    passed_over = []
    closed: dict[str, OSError] = {}
    for pattern in request.patterns:
        for match in locator.find(pattern, bare_packages=False):
            for path in below(match.path, closed.__setitem__, ["__pycache__"]):
                context.sleep(0)
                try:
                    status = os.stat(path)
                except PermissionError as error:  # its folder can be listed, and not entered
                    closed[path] = error
                    continue
                except OSError:
                    status = None
                if status and stat.S_ISREG(status.st_mode):
                    files.setdefault(path, describe(mirror, match, path, status))
                else:
                    passed_over.append(path)
    unreadable = tuple(f"{path}: {error.strerror}" for path, error in closed.items())
    return Found(tuple(files.values()), tuple(dict.fromkeys(passed_over)), unreadable)


def send(context: Context, files: tuple[WantedFile, ...]) -> None:
    waiting: list[Chunk] = []
    size = 0
    for number, wanted in enumerate(files):
        for chunk in _chunks(context, number, wanted):
            waiting.append(chunk)
            size += len(chunk.data or b"")
            if size >= _CHUNK_BYTES or len(waiting) == _CHUNKS_TOGETHER:
                context.emit(Chunks(tuple(waiting)))
                waiting, size = [], 0
    if waiting:
        context.emit(Chunks(tuple(waiting)))


def _chunks(context: Context, number: int, wanted: WantedFile) -> Iterator[Chunk]:
    """A file that cannot be read does not stop the rest."""
    try:
        descriptor = _descriptor(wanted.path)
        try:
            yield from _read(context, number, wanted, descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        yield Chunk(number, error=error.strerror or str(error))


def _read(context: Context, number: int, wanted: WantedFile, descriptor: int) -> Iterator[Chunk]:
    """A file that is growing is sent up to the size that it had when it was opened."""
    opened = os.fstat(descriptor)
    size = opened.st_size or _UNKNOWN_SIZE
    if wanted.known and any(known.size == opened.st_size for known in wanted.known):
        whole = _hashed(context, descriptor, size).hexdigest()
        if Content(opened.st_size, whole) in wanted.known:
            yield Chunk(number, digest=whole)
            return
    digest, offset = hashlib.sha256(), 0
    if wanted.begun:
        begun = _hashed(context, descriptor, wanted.begun.size)
        if begun.hexdigest() == wanted.begun.digest:  # else the laptop's part is of another file
            digest, offset = begun, wanted.begun.size
    last = b""  # held back, to travel with the digest
    for block in _blocks(context, descriptor, offset, size):
        digest.update(block)
        if last:
            yield Chunk(number, offset, last)
        offset, last = offset + len(last), block
    # Growth at its end is harmless; after any other write, what was sent may never have existed.
    written = opened.st_size and os.fstat(descriptor).st_mtime_ns != opened.st_mtime_ns
    if written and _hashed(context, descriptor, size).digest() != digest.digest():
        yield Chunk(number, error="it was rewritten while it was being sent")
    else:
        yield Chunk(number, offset, last, digest.hexdigest())


def _hashed(context: Context, descriptor: int, end: int) -> "hashlib._Hash":
    digest = hashlib.sha256()
    for block in _blocks(context, descriptor, 0, end):
        digest.update(block)
    return digest


def _blocks(context: Context, descriptor: int, start: int, end: int) -> Iterator[bytes]:
    while start < end and (block := os.pread(descriptor, min(_CHUNK_BYTES, end - start), start)):
        context.sleep(0)
        start += len(block)
        yield block

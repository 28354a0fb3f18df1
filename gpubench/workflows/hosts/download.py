"""Brings files from the host: verified, resumable, and only ever below the destination.

Each file's path is a string here: making `Path`s would cost more than moving a small file does.
"""

import errno
import hashlib
import os
import stat
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpubench.contract.errors import BadInput, Failed
from gpubench.contract.events import Note, Progress
from gpubench.contract.files import (
    FIND_FILES,
    SEND_FILES,
    Chunk,
    Chunks,
    Content,
    Found,
    HostFile,
    Search,
    WantedFile,
)
from gpubench.contract.manifest import key_of
from gpubench.storage import durable, locks
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.hosts.venvs import site_with

# Files are handed over in batches, which can share one wait for the disk. Each is open until
# then, and a Mac allows a process 256.
_BATCH_FILES = 128
_BATCH_BYTES = 8 << 20
_BLOCK_BYTES = 1 << 16
_MOVE_IT = "move that away, or choose another folder with --output"


class Arrival(NamedTuple):
    file: HostFile
    target: str
    digest: str
    whole: str = ""  # the verified file, to be renamed or deleted; none for a known content
    size: int = 0  # of that


class Receiver:
    """Decides what becomes of each file. This one replaces whatever has its name."""

    def known(self, file: HostFile, target: str) -> tuple[Content, ...]:
        """Contents that need not be sent."""
        return ()

    def receive(self, arrivals: Sequence[Arrival]) -> None:
        for arrival in arrivals:
            os.replace(arrival.whole, arrival.target)


def search(remote: Remote, patterns: Sequence[str], python: str | None = None) -> Found:
    found = remote.call(FIND_FILES, Search(site_with(remote, python), tuple(patterns)))
    for path in found.passed_over:
        remote.emit(Note(f"{path} is not pulled: it is not a regular file", warning=True))
    for text in found.unreadable:
        remote.emit(Note(f"cannot list {text}", warning=True))
    return found


def transfer(
    remote: Remote, files: Sequence[HostFile], destination: Path, receiver: Receiver
) -> list[str]:
    """Returns what could not be read, and why. A part is continued by the next attempt."""
    targets = targets_of(destination, files)
    parts = [
        f"{folder}/.{key_of(name)}.part" for folder, _, name in (t.rpartition("/") for t in targets)
    ]
    exists = cache(os.path.isdir)
    wanted = tuple(
        WantedFile(file.path, content_of(part), receiver.known(file, target))
        if exists(folder_of(target))
        else WantedFile(file.path)
        for file, target, part in zip(files, targets, parts, strict=True)
    )
    total, finished = sum(file.size for file in files), 0
    failures: list[str] = []
    batch, make_folders = _Batch(receiver), cache(lambda path: durable.make_folders(Path(path)))
    writing: _Part | None = None

    def take(event: object) -> None:
        assert isinstance(event, Chunks)
        first = event.chunks[0]
        remote.emit(Progress(f"pulling {files[first.file].name}", finished + first.offset, total))
        for chunk in event.chunks:
            store(chunk)

    def store(chunk: Chunk) -> None:
        nonlocal finished, writing
        file, target, part = files[chunk.file], targets[chunk.file], parts[chunk.file]
        if chunk.error:
            failures.append(f"{file.path}: {chunk.error}")
            if writing:
                writing.discard()
        elif chunk.data is None:
            batch.add(Arrival(file, target, chunk.digest))
        else:
            if writing is None:
                make_folders(folder_of(part))
                writing = _Part(part, file, batch.held)
                if chunk.offset:
                    remote.emit(Note(f"resuming {file.name} at byte {chunk.offset:,}"))
            writing.write(chunk.offset, chunk.data)
            if not chunk.digest:
                return
            size = writing.verified_size(chunk.digest)
            batch.add(Arrival(file, target, chunk.digest, part, size))
        finished, writing = finished + file.size, None

    try:
        remote.call(SEND_FILES, wanted, take)
    finally:  # what has arrived whole is kept, whatever befell the rest
        batch.hand_over()
    return failures


def content_of(path: str | Path) -> Content | None:
    """None unless it is a regular file."""
    if not stat.S_ISREG(_mode_of(path)):
        return None
    with open(path, "rb", buffering=0) as file:
        return _content(file.fileno())


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def _mode_of(path: str | Path) -> int:
    """Of a link itself; 0 if nothing is there."""
    try:
        return os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0


def _content(descriptor: int) -> Content:
    digest, size = hashlib.sha256(), 0
    while block := os.pread(descriptor, _BLOCK_BYTES, size):
        digest.update(block)
        size += len(block)
    return Content(size, digest.hexdigest())


def targets_of(destination: Path, files: Sequence[HostFile]) -> list[str]:
    """Where each file goes. Whatever is in the way of one is named before any moves."""
    sources: dict[str, str] = {}
    exists, top = dict[str, bool](), os.path.join(destination, "")
    for file in files:
        steps = [step for step in file.name.split("/") if step not in ("", ".")]
        if file.name.startswith("/") or ".." in steps or not steps:
            raise Failed(f"the host names a file {file.name!r}, which would leave {destination}")
        target = top + "/".join(steps)
        if (folder := folder_of(target)) not in exists:
            _check_folders(destination, steps[:-1], file.name)
            exists[folder] = os.path.isdir(folder)
        if exists[folder] and stat.S_ISDIR(_mode_of(target)):
            raise BadInput(f"{file.name} would replace a folder", where=target, fix=_MOVE_IT)
        if target in sources:
            raise BadInput(
                f"{sources[target]} and {file.path} would both become {target}",
                fix="pull the folder that holds them both, or pull them one at a time",
            )
        sources[target] = file.path
    return list(sources)


def _check_folders(destination: Path, steps: Sequence[str], name: str) -> None:
    for depth in range(len(steps) + 1):
        folder = destination.joinpath(*steps[:depth])
        if depth and folder.is_symlink():
            what = f"{name} would be written through a link"
            raise BadInput(what, where=str(folder), fix=_MOVE_IT)
        if folder.exists() and not folder.is_dir():
            what = f"{name} needs a folder where a file is"
            raise BadInput(what, where=str(folder), fix=_MOVE_IT)


class _Part:
    """Locked, or a second pull could cut it short between its check and its rename."""

    def __init__(self, path: str, file: HostFile, held: ExitStack) -> None:
        self._path, self._file = path, file
        try:
            lock = locks.try_lock(path)
        except OSError as error:
            if error.errno != errno.ELOOP:
                raise
            os.unlink(path)  # a link
            lock = locks.try_lock(path)
        if lock:
            self._descriptor = held.enter_context(lock).descriptor
            self._opened = os.fstat(self._descriptor)
        if not lock or not self._is_ours():
            raise Failed(f"another command is pulling {file.name}", fix="wait for it to end")
        self._size = self._opened.st_size

    def write(self, offset: int, data: bytes) -> None:
        try:
            if self._size != offset:
                os.ftruncate(self._descriptor, offset)
            self._size = offset
            while (done := self._size - offset) < len(data):
                self._size += os.pwrite(self._descriptor, data[done:], self._size)
        except OSError as error:
            error.filename = self._path
            raise

    def verified_size(self, digest: str) -> int:
        content = _content(self._descriptor)
        if content.digest != digest:
            self.discard()
            raise Failed(f"{self._file.name} arrived damaged", fix="pull it again")
        if self._file.executable:
            os.fchmod(self._descriptor, self._opened.st_mode | 0o111)
        return content.size

    def discard(self) -> None:
        if self._is_ours():
            os.unlink(self._path)

    def _is_ours(self) -> bool:
        try:
            return os.path.samestat(self._opened, os.lstat(self._path))
        except FileNotFoundError:
            return False


class _Batch:
    """What has arrived, and waits for the receiver."""

    def __init__(self, receiver: Receiver) -> None:
        self.held = ExitStack()  # the locks of the parts
        self._receiver, self._bytes = receiver, 0
        self._waiting: list[Arrival] = []

    def add(self, arrival: Arrival) -> None:
        self._waiting.append(arrival)
        self._bytes += arrival.size
        if len(self._waiting) == _BATCH_FILES or self._bytes >= _BATCH_BYTES:
            self.hand_over()

    def hand_over(self) -> None:
        waiting, self._waiting, self._bytes = self._waiting, [], 0
        with self.held:
            self._receiver.receive(waiting)

"""Brings files from the host: verified, resumable, and only ever below the destination."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from gpubench.contract.errors import BadInput, Failed
from gpubench.contract.events import Note, Progress
from gpubench.contract.files import (
    FIND_FILES,
    SEND_FILES,
    Chunk,
    Content,
    Found,
    HostFile,
    NotSent,
    Search,
    WantedFile,
)
from gpubench.contract.manifest import key_of
from gpubench.storage import durable, locks
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.hosts.venvs import site_with


class Receiver:
    """Decides what becomes of each file. This one replaces whatever has its name."""

    def known(self, file: HostFile, target: Path) -> tuple[Content, ...]:
        """Contents that need not be sent."""
        return ()

    def receive(self, file: HostFile, target: Path, digest: str, whole: Path | None) -> None:
        """`whole` is the verified file, which is deleted afterwards; None for a known content."""
        if whole:
            whole.replace(target)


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
    targets = _targets(files, destination)
    parts = [target.with_name(f".{key_of(target.name)}.part") for target in targets]
    wanted = tuple(
        WantedFile(file.path, content_of(part) or Content(), receiver.known(file, target))
        for file, target, part in zip(files, targets, parts, strict=True)
    )
    total, finished = sum(file.size for file in files), 0
    failures: list[str] = []
    writing: _Part | None = None

    def take(event: object) -> None:
        nonlocal finished, writing
        assert isinstance(event, Chunk | NotSent)
        file, target = files[event.file], targets[event.file]
        if isinstance(event, Chunk):
            if writing is None:
                writing = _Part(parts[event.file], file, held)
                if event.offset:
                    remote.emit(Note(f"resuming {file.name} at byte {event.offset:,}"))
            writing.write(event)
            remote.emit(Progress(f"pulling {file.name}", finished + event.offset, total))
            if not event.digest:
                return
            receiver.receive(file, target, event.digest, writing.verified(event.digest))
        elif event.error:
            failures.append(f"{file.path}: {event.error}")
        else:
            receiver.receive(file, target, event.digest, None)
        if writing:
            writing.discard()
        held.close()
        finished, writing = finished + file.size, None

    with ExitStack() as held:
        remote.call(SEND_FILES, wanted, take)
    return failures


def content_of(path: Path) -> Content | None:
    """None unless it is a regular file."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        return Content(file.tell(), digest)


def target_of(destination: Path, name: str) -> Path:
    relative = PurePosixPath(name)
    if relative.is_absolute() or ".." in relative.parts or not relative.parts:
        raise Failed(f"the host names a file {name!r}, which would leave {destination}")
    target, fix = destination / relative, "move that away, or choose another folder with --output"
    for folder in (destination / parent for parent in relative.parents[:-1]):
        if folder.is_symlink():
            raise BadInput(f"{name} would be written through a link", where=str(folder), fix=fix)
    for folder in (destination / parent for parent in relative.parents):
        if folder.exists() and not folder.is_dir():
            raise BadInput(f"{name} needs a folder where a file is", where=str(folder), fix=fix)
    if target.is_dir() and not target.is_symlink():
        raise BadInput(f"{name} would replace a folder", where=str(target), fix=fix)
    return target


def _targets(files: Sequence[HostFile], destination: Path) -> list[Path]:
    sources: dict[Path, str] = {}
    for file in files:
        target = target_of(destination, file.name)
        if target in sources:
            raise BadInput(
                f"{sources[target]} and {file.path} would both become {target}",
                fix="pull the folder that holds them both, or pull them one at a time",
            )
        sources[target] = file.path
    return list(sources)


class _Part:
    """Locked, or a second pull could cut it short between its check and its rename."""

    def __init__(self, path: Path, file: HostFile, held: ExitStack) -> None:
        self._path, self._file = path, file
        if path.is_symlink():
            path.unlink()
        durable.make_folders(path.parent)
        lock = locks.try_lock(path)
        if lock:
            self._descriptor = held.enter_context(lock).descriptor
        if not lock or not self._is_ours():
            raise Failed(f"another command is pulling {file.name}", fix="wait for it to end")

    def write(self, chunk: Chunk) -> None:
        try:
            with open(self._descriptor, "r+b", closefd=False) as stream:
                stream.truncate(chunk.offset)
                stream.seek(chunk.offset)
                stream.write(chunk.data)
        except OSError as error:
            error.filename = str(self._path)
            raise

    def verified(self, digest: str) -> Path:
        if (content_of(self._path) or Content()).digest != digest:
            self.discard()
            raise Failed(f"{self._file.name} arrived damaged", fix="pull it again")
        if self._file.executable:
            self._path.chmod(self._path.stat().st_mode | 0o111)
        return self._path

    def discard(self) -> None:
        if self._is_ours():
            self._path.unlink()

    def _is_ours(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._descriptor), self._path.lstat())
        except FileNotFoundError:
            return False

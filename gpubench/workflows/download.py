"""Brings files from the host: verified, resumable, and only ever below the destination."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from gpubench.agent import files as host_files
from gpubench.agent.errors import BadInput, Failed
from gpubench.agent.events import Note, Progress
from gpubench.agent.files import Chunk, Found, HostFile, Search, Wanted
from gpubench.agent.tree.manifest import key_of
from gpubench.workflows.remote import Remote


def search(remote: Remote, patterns: Sequence[str]) -> Found:
    found = remote.call(host_files.search, Search(remote.site, tuple(patterns)))
    for path in found.passed_over:
        remote.emit(Note(f"{path} is not pulled: it is not a regular file", warning=True))
    return found


def fetch(remote: Remote, files: Sequence[HostFile], destination: Path) -> list[Path]:
    """A file takes its name only once it is whole; a part is continued by the next attempt."""
    targets = [_target(destination, file.name) for file in files]
    sources: dict[Path, str] = {}
    for file, target in zip(files, targets, strict=True):
        if sources.setdefault(target, file.path) != file.path:
            raise BadInput(
                f"{sources[target]} and {file.path} would both become {target}",
                fix="pull the folder that holds them both, or pull them one at a time",
            )
    parts = [target.with_name(f".{key_of(target.name)}.part") for target in targets]
    wanted = tuple(_wanted(file, part) for file, part in zip(files, parts, strict=True))
    total, finished = sum(file.size for file in files), 0

    def take(chunk: object) -> None:
        nonlocal finished
        assert isinstance(chunk, Chunk)
        file, part = files[chunk.file], parts[chunk.file]
        part.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(part, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666), "wb") as stream:
            stream.truncate(chunk.offset)
            stream.seek(chunk.offset)
            stream.write(chunk.data)
        remote.emit(Progress(f"pulling {file.name}", finished + chunk.offset, total))
        if chunk.digest:
            _publish(file, part, chunk.digest, targets[chunk.file])
            finished += file.size

    remote.call(host_files.send, wanted, take)
    return targets


def _target(destination: Path, name: str) -> Path:
    relative = PurePosixPath(name)
    if relative.is_absolute() or ".." in relative.parts or not relative.parts:
        raise Failed(f"the host names a file {name!r}, which would leave {destination}")
    for parent in relative.parents[:-1]:
        if (destination / parent).is_symlink():
            raise BadInput(
                f"{name} would be written through a link",
                where=str(destination / parent),
                fix="remove the link, or choose another folder with --to",
            )
    return destination / relative


def _wanted(file: HostFile, part: Path) -> Wanted:
    if part.is_file():
        return Wanted(file.path, part.stat().st_size, _sha256(part))
    return Wanted(file.path)


def _publish(file: HostFile, part: Path, digest: str, target: Path) -> None:
    if _sha256(part) != digest:
        part.unlink()
        raise Failed(f"{file.name} arrived damaged", fix="pull it again")
    if file.executable:
        part.chmod(part.stat().st_mode | 0o111)
    part.replace(target)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

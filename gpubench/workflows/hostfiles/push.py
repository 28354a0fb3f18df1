"""`gpubench push`."""

import hashlib
from typing import NamedTuple

from gpubench.contract.errors import BadInput
from gpubench.contract.files import Content, split_package
from gpubench.contract.patches import (
    LARGEST_BYTES,
    LIST_PATCHES,
    PUSH,
    UNDO_PUSH,
    Patch,
    Push,
    Undo,
)
from gpubench.workflows.command_line import CommandLine
from gpubench.workflows.hostfiles.sources import PulledFrom, PullRecords
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.hosts.venvs import site_with


class Pushed(NamedTuple):
    host: str
    path: str
    action: str  # pushed, unchanged, reverted or forgotten
    diff: str
    original: str
    dry_run: bool


class Patches(NamedTuple):
    host: str
    patches: tuple[Patch, ...]


def origin(command_line: CommandLine, file: str) -> PulledFrom | None:
    """Where a local file was pulled from, if it was."""
    return PullRecords(command_line.project().state).of(command_line.folder / file)


def push(remote: Remote, file: str, python: str | None, dry_run: bool) -> Pushed:
    local, source = remote.command_line.folder / file, origin(remote.command_line, file)
    if not local.is_file():
        raise BadInput(f"there is no file {file}", fix="name the copy that `gpubench pull` printed")
    if source is None:
        fix = "`gpubench pull` the host's file, patch that copy, and push it"
        raise BadInput(f"{file} was not pulled, so it has no place on a host", fix=fix)
    if local.stat().st_size > LARGEST_BYTES:
        raise BadInput(f"a push takes files of up to {LARGEST_BYTES >> 20} MiB", where=file)
    data = local.read_bytes()
    bases = tuple(content.digest for content in (source.pulled, *source.pushed))
    request = Push(site_with(remote, python), _target(remote, source, python), data, bases, dry_run)
    content = Content(len(data), hashlib.sha256(data).hexdigest())
    if not dry_run and content.digest not in bases:  # first, in case the answer is lost
        source = source._replace(pushed=(*source.pushed, content))
        PullRecords(remote.project.state).remember({str(local): source})
    return Pushed(remote.host.name, *remote.call(PUSH, request), dry_run)


def undo(remote: Remote, file: str, python: str | None, forget: bool, dry_run: bool) -> Pushed:
    """`file` may name the host's file too, since anyone may need to take a patch out."""
    source = origin(remote.command_line, file)
    target = _target(remote, source, python) if source else file
    if python and not split_package(target):
        raise BadInput(f"{file} is not in a package, so --python cannot find it")
    request = Undo(site_with(remote, python), target, forget, dry_run)
    return Pushed(remote.host.name, *remote.call(UNDO_PUSH, request), dry_run)


def listing(remote: Remote) -> Patches:
    return Patches(remote.host.name, remote.call(LIST_PATCHES, None))


def _target(remote: Remote, source: PulledFrom, python: str | None) -> str:
    """The very file that was pulled, unless another venv or host is asked for."""
    if python and not source.in_package:
        fix = "pull it as `package:path`"
        raise BadInput(
            "this file was not pulled from a package, so --python cannot find it", fix=fix
        )
    moved = python or remote.host.name != source.host
    return source.in_package if moved and source.in_package else source.path

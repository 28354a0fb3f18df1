"""Hands a server's log to the laptop. Nothing leaves here unmasked."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Optional

from gpubench.agent import secrets
from gpubench.agent.context import Context
from gpubench.agent.servers import service
from gpubench.agent.servers.status import state
from gpubench.agent.servers.store import artifacts
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.agent.servers.store.logfile import LogFile
from gpubench.agent.servers.store.root import root
from gpubench.contract.errors import BadInput, HostError
from gpubench.contract.events import Emit, Note
from gpubench.contract.logs import Logged, LogPosition, LogRequest
from gpubench.contract.recipe import SERVICE
from gpubench.contract.servers import ServerRef
from gpubench.contract.site import Site, host_path
from gpubench.storage import removal
from gpubench.storage.stored import unique_name

_CHUNK_BYTES = 1 << 18


def read(context: Context, request: LogRequest) -> None:
    """Following ends with the server."""
    ref = request.ref._replace(launch=request.resume.launch) if request.resume else request.ref
    folder = None if ref.name == SERVICE else state.folder_of(ref)
    log = folder.log if folder else _service_log(ref.site)
    if folder and folder.members and not folder.supervised and state.is_live(folder):
        text = f"the supervisor of {ref.name} is gone, and this log has stopped; read a member's"
        context.emit(Note(text, warning=True))
    position = request.resume or LogPosition(
        folder.number if folder else 0,
        log.path.stat().st_ino,
        0 if request.tail is None else log.tail_offset(request.tail),
    )
    context.emit(Logged(b"", position))
    reader = _Reader(context, context.emit, log, folder, position)
    while True:
        over = folder is not None and not state.is_live(folder)
        reader.catch_up(final=over)
        if over or not request.follow:
            return
        context.sleep(0.1)


def hand_over(context: Context, ref: ServerRef) -> str:
    """Gathers the logs and artifacts of every kept launch in a folder, for one command."""
    if ref.name == SERVICE:
        return str(_service_log(ref.site).path)
    latest = state.folder_of(ref)
    for stale in (root() / "handover").glob("*.*"):
        if not os.path.exists(f"/proc/{stale.suffix[1:]}"):
            removal.discard(stale)
    scratch = root() / "handover" / f"{unique_name()}.{os.getpid()}"
    scratch.mkdir(mode=0o700, parents=True)
    for folder in ServerFolder.named(ref.name):
        target = scratch / ref.name / str(folder.number)
        target.mkdir(parents=True)
        if folder.secrets.exists() or not folder.log.whole:
            with (target / "server.log").open("wb") as file:
                _copy_masked(context, folder, file)
        else:
            (target / "server.log").symlink_to(folder.log.path)
        files = {str(p.relative_to(folder.out)): p for p in folder.out.rglob("*") if p.is_file()}
        if folder.number == latest.number:
            for part in folder.parts:
                above = part.out.relative_to(folder.out)
                files = {str(above / n): p for n, p in artifacts.matching(part).items()} | files
        mask = secrets.Mask(secrets.read(folder.secrets))
        for name, path in files.items():
            (copy := target / "out" / name).parent.mkdir(parents=True, exist_ok=True)
            if mask.occurs_in(path):
                mask.copy(path, copy)
            else:
                copy.symlink_to(path)
    return str(scratch / ref.name)


def _copy_masked(context: Context, folder: ServerFolder, file: BinaryIO) -> None:
    def write(event: object) -> None:
        if isinstance(event, Logged):
            file.write(event.data)
        elif isinstance(event, Note):
            file.write(f"[gpubench: {event.text}]\n".encode())

    start = LogPosition(folder.number, folder.log.path.stat().st_ino, 0)
    _Reader(context, write, folder.log, folder, start).catch_up(final=not state.is_live(folder))


class _Reader:
    def __init__(
        self,
        context: Context,
        emit: Emit,
        log: LogFile,
        folder: Optional[ServerFolder],
        at: LogPosition,
    ) -> None:
        self._context, self._emit, self._log, self._at = context, emit, log, at
        self._mask = secrets.Mask(secrets.read(folder.secrets) if folder else {})

    def catch_up(self, final: bool) -> None:
        """Up to the size that the log has now. Unless `final`, half a secret is held back."""
        try:
            inode, size = self._log.path.stat().st_ino, self._log.size()
        except FileNotFoundError:  # in the middle of a rotation
            return
        if inode != self._at.inode or size < self._at.offset:
            if inode != self._at.inode and (rotated := self._rotated()):
                self._pass_on(rotated, rotated.size(), final=True)
            self._emit(Note("the log was emptied or replaced; reading it from its start"))
            self._at = self._at._replace(inode=inode, offset=0)
        self._pass_on(self._log, size, final)

    def _rotated(self) -> Optional[LogFile]:
        """The file that was being read, if it has only been renamed."""
        with suppress(OSError), os.scandir(self._log.path.parent) as entries:
            for entry in entries:
                if entry.inode() == self._at.inode and entry.name.startswith(self._log.path.stem):
                    return LogFile(Path(entry.path))
        return None

    def _pass_on(self, log: LogFile, size: int, final: bool) -> None:
        while self._at.offset < size:
            self._context.sleep(0)
            piece = log.read(self._at.offset, _CHUNK_BYTES)
            if dropped := piece.offset - self._at.offset:
                self._emit(Note(f"{dropped:,} bytes were dropped here, to keep the log's bound"))
            length = self._mask.safe_length(piece.data)
            if (final and piece.end >= size) or (not length and piece.end < size):
                length = len(piece.data)
            self._at = self._at._replace(offset=piece.offset + length)
            if length or dropped:
                self._emit(Logged(self._mask.data(piece.data[:length]), self._at))
            if not length:
                return


def _service_log(site: Site) -> LogFile:
    own = service.of(site)
    path = host_path(own.log) if own.log else service.ServiceCommand.of(own, "start").log.path
    if not path.is_file():
        if own.log:
            raise HostError("the service's log does not exist", where=str(path))
        fix = "add `log: PATH` to the host's `service` in hosts.yaml"
        raise BadInput("gpubench does not know where the service logs", where=site.name, fix=fix)
    return LogFile(path)

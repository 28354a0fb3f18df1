"""A group's log: its members' lines as they come, each after its member's name."""

from contextlib import suppress

from gpubench.agent import secrets
from gpubench.agent.servers.store.folder import ServerFolder

_CHUNK_BYTES = 1 << 18
_LONGEST_LINE = 1 << 16


class MergedLog:
    def __init__(self, group: ServerFolder) -> None:
        members, self._log = group.members, group.log
        width = max((len(member.path.name) for member in members), default=0)
        self._sources = [_Source(member, width) for member in members]

    def catch_up(self, final: bool = False) -> None:
        """A full disk loses lines here, and must not end the group."""
        with suppress(OSError), self._log.path.open("ab") as file:
            for source in self._sources:
                file.write(source.news(final))


class _Source:
    def __init__(self, member: ServerFolder, width: int) -> None:
        self._log, self._prefix = member.log, f"{member.path.name:{width}} | ".encode()
        self._mask = secrets.Mask(secrets.read(member.secrets))
        self._offset, self._unfinished = 0, b""

    def news(self, final: bool) -> bytes:
        """Whole lines. Of a progress bar, which redraws its line, only the latest state."""
        *lines, rest = (self._unfinished + self._read(final)).split(b"\n")
        drawn, _, self._unfinished = rest.removesuffix(b"\r").rpartition(b"\r")
        self._unfinished += b"\r" if rest.endswith(b"\r") else b""
        lines += [drawn] if drawn else []
        if self._unfinished and (final or len(self._unfinished) > _LONGEST_LINE):
            lines, self._unfinished = [*lines, self._unfinished], b""
        latest = (line.rstrip(b"\r").rpartition(b"\r")[2] for line in lines)
        return b"".join(self._prefix + line + b"\n" for line in latest)

    def _read(self, final: bool) -> bytes:
        """Masked here, since a name in the middle of a secret would hide it from the mask."""
        size, pieces = self._log.size(), []
        if size < self._offset:  # it has been emptied
            self._offset = 0
        while self._offset < size:
            piece = self._log.read(self._offset, _CHUNK_BYTES)
            whole = final and piece.end >= size
            if not (length := len(piece.data) if whole else self._mask.safe_length(piece.data)):
                break
            pieces.append(self._mask.data(piece.data[:length]))
            self._offset = piece.offset + length
        return b"".join(pieces)

"""A folder for a server's traces. SGLang does not check it, and dies if it cannot write there."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.agent.network import ports
from gpubench.agent.process import running
from gpubench.contract.errors import Refused
from gpubench.storage import removal

_FREE_BYTES = 1 << 30
_SEARCH, _WRITE = 0o1, 0o2
# These listen in the place of a server that is elsewhere.
_FORWARDERS = ("docker-proxy", "rootlessport", "rootlesskit", "ssh", "sshd", "socat", "nginx")


class TraceWriter(NamedTuple):
    """The server, as far as it can be seen from here."""

    uid: Optional[int] = None
    pid: Optional[int] = None

    @classmethod
    def at(cls, url: str) -> "TraceWriter":
        listener = ports.listener_at(url)
        pid = listener and ports.holder(listener)
        if pid and os.path.basename(running.link(pid, "exe")) in _FORWARDERS:
            return cls()
        return cls(running.uid(pid) if pid else listener and listener.uid, pid)

    @property
    def is_like_us(self) -> bool:
        return bool(self.uid == os.geteuid() and self.pid and running.has_our_files(self.pid))

    @property
    def scratch(self) -> Path:
        """Where its Python makes temporary files."""
        env = running.variables(self.pid) if self.pid else {}
        cwd = running.link(self.pid, "cwd") if self.pid else ""
        named = (Path("/", cwd, env[name]) for name in ("TMPDIR", "TEMP", "TMP") if env.get(name))
        usable = (path for path in named if self.view_of(path).is_dir() and self.can_write(path))
        return next(usable, Path("/tmp"))

    def view_of(self, path: Path) -> Path:
        """How we reach what it calls `path`."""
        if self.pid and not running.has_our_files(self.pid):
            return running.root_of(self.pid) / path.relative_to("/")
        return path

    def can_write(self, folder: Path) -> bool:
        """Or make it. Of a server that is not seen, only what anyone may do is certain."""
        there = next(path for path in (folder, *folder.parents) if _is_taken(self.view_of(path)))
        view = self.view_of(there)
        if not view.is_dir() or os.statvfs(view).f_flag & os.ST_RDONLY:
            return False
        if self.uid == os.geteuid():
            return os.access(view, os.W_OK | os.X_OK)
        above = (self.view_of(path) for path in (*there.parents, *there.resolve().parents))
        searchable = all(self._may(_SEARCH, path) for path in above if path.exists())
        return searchable and self._may(_SEARCH | _WRITE, view)

    def _may(self, wanted: int, path: Path) -> bool:
        """Root too is held to the modes: it may be a container's, or squashed by NFS."""
        status, groups = path.stat(), running.groups(self.pid) if self.pid else set()
        shift = 6 if status.st_uid == self.uid else 3 if status.st_gid in groups else 0
        return stat.S_IMODE(status.st_mode) >> shift & wanted == wanted


def _is_taken(path: Path) -> bool:
    """No folder can be made in the place of a link that leads nowhere."""
    return path.exists() or path.is_symlink()


@contextmanager
def for_server(writer: TraceWriter, given: Optional[Path], own: Path) -> Iterator[Path]:
    """The folder that was `given`; or our `own`; or, for another user, a temporary one."""
    if given or writer.is_like_us:
        yield _checked(writer, given or own)
        return
    # Directly in /tmp, a server can make it for itself: in its container, or after we have gone.
    folder = Path(tempfile.mkdtemp(prefix="gpubench-traces-", dir="/tmp"))
    try:
        folder.chmod(0o733)
        yield _checked(writer, folder)
    finally:
        removal.discard(folder)
        removal.discard(writer.view_of(folder))


def _checked(writer: TraceWriter, folder: Path) -> Path:
    if not writer.can_write(folder):
        who = "is not seen from here" if writer.uid is None else f"runs as user {writer.uid}"
        raise Refused(
            "the server may be unable to write its trace, and would die of that",
            where=str(folder),
            evidence=f"it {who}",
            fix="leave out --trace-dir, or give a folder that every user may reach and write",
        )
    for place in (folder, writer.scratch):  # PyTorch writes it there first, uncompressed
        there = next(p for p in map(writer.view_of, (place, *place.parents)) if p.exists())
        if (free := shutil.disk_usage(there).free) < _FREE_BYTES:
            raise Refused(
                "there is too little room for a trace, and the server would die of a full disk",
                where=str(place),
                evidence=f"{free >> 20:,} MiB are free; {_FREE_BYTES >> 20:,} must be",
                fix="free some space there",
            )
    return folder

"""Verified file contents, stored once under their entry and hard-linked into snapshots."""

import fcntl
import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Union

from gpubench.agent.process.process_tree import boot_id
from gpubench.contract.manifest import content_of, is_executable, size_of
from gpubench.storage.hashing import content_from, read_content
from gpubench.storage.removal import discard
from gpubench.storage.stored import unique_name, write_atomically

_ENTRY = re.compile(r"[0-9a-f]{32}-\d+x?")
_FICLONE = 0x40049409


def _stamp(entry: str) -> int:
    """A modification time in 2001 to 2010 that follows from the content.

    Root can write to a read-only file, but not without moving this. Two versions of a file also
    get different times, for the sake of tools that trust size and time.
    """
    return 1_000_000_000 + int(entry[:7], 16) // 2 * 2


def is_intact(status: os.stat_result, entry: str) -> bool:
    """It runs for every file at every command, so it builds the entry's end and parses nothing."""
    mode, size = status.st_mode, f"-{status.st_size}"
    return (
        status.st_mtime == _stamp(entry)
        and stat.S_ISREG(mode)
        and (entry.endswith(size) or (bool(mode & 0o100) and entry.endswith(f"{size}x")))
    )


def copy_verified(source: Union[str, Path], target: Union[str, Path], entry: str) -> bool:
    """Whether `target` has become a file of its own with that content: a reflink if it can be."""
    if not _has_size(source, entry) or not os.access(source, os.R_OK):
        return False
    with open(source, "rb", buffering=0) as old, open(target, "wb") as new:
        try:
            fcntl.ioctl(new, _FICLONE, old.fileno())
        except OSError:
            return content_from(old, new.write) == content_of(entry)
    return read_content(target) == content_of(entry)


def has_content(path: Union[str, Path], entry: str) -> bool:
    readable = _has_size(path, entry) and os.access(path, os.R_OK)
    return readable and read_content(path) == content_of(entry)


def condemn(path: Union[str, Path]) -> None:
    """For a content found damaged: no snapshot that links to it will pass for intact."""
    with suppress(FileNotFoundError):
        os.utime(path, (0, 0), follow_symlinks=False)


class Contents:
    def __init__(self, state: Path) -> None:
        self._folder = state / "contents"
        self._verified = state / "hashes" / "contents"
        self.entries: set[str] = set()  # all that it has, while it is `opened`

    def verified_until_ns(self) -> int:
        """A content whose inode has not changed since then is right. A reboot voids that."""
        with suppress(OSError):
            if self._verified.read_bytes() == f"boot {boot_id()}".encode():
                return self._verified.stat().st_mtime_ns
        return 0

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Drops damaged contents, and lets the holder of the tree lock link and unlink the rest."""
        since, self.entries = self.verified_until_ns(), set()
        with suppress(FileNotFoundError):
            for item in list(os.scandir(self._folder)):
                if _is_right(item, since):
                    self.entries.add(item.name)
                else:
                    condemn(item.path)
                    discard(Path(item))
        yield
        with suppress(OSError):  # a full disk must not stop the work that frees it
            write_atomically(self._verified, f"boot {boot_id()}".encode())

    def path(self, entry: str) -> str:
        return f"{self._folder}/{entry}"

    def take(self, source: Union[str, Path], entry: str) -> bool:
        """Moves `source` in, if it has the content that `entry` names."""
        if not has_content(source, entry):
            return False
        self._publish(source, entry)
        return True

    def copy(self, source: str, entry: str, scratch: Path) -> bool:
        """Like `take`, but leaves `source` alone."""
        draft = f"{scratch}/{unique_name()}"
        if copied := copy_verified(source, draft, entry):
            self._publish(draft, entry)
        return copied

    def keep_only(self, wanted: set[str]) -> None:
        for entry in self.entries - wanted:
            os.unlink(self.path(entry))
        self.entries &= wanted

    def _publish(self, source: Union[str, Path], entry: str) -> None:
        os.chmod(source, 0o555 if is_executable(entry) else 0o444)
        os.utime(source, (time.time(), _stamp(entry)))
        if not self.entries:
            self._folder.mkdir(exist_ok=True)
        os.replace(source, self.path(entry))
        self.entries.add(entry)


def _is_right(item: "os.DirEntry[str]", verified_until_ns: int) -> bool:
    status = item.stat(follow_symlinks=False)
    if not (_ENTRY.fullmatch(item.name) and is_intact(status, item.name)):
        return False
    if status.st_ctime_ns <= verified_until_ns:
        return True
    return has_content(item.path, item.name)


def _has_size(path: Union[str, Path], entry: str) -> bool:
    with suppress(OSError):
        status = os.stat(path)
        return stat.S_ISREG(status.st_mode) and status.st_size == size_of(entry)
    return False

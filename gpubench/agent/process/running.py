"""What /proc shows of a process. Of another user's it shows little, and then these are empty."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Optional


def pids() -> list[int]:
    """Of all processes, in order."""
    with suppress(FileNotFoundError):
        return sorted(int(name) for name in os.listdir("/proc") if name.isdigit())
    return []


def arguments(pid: int) -> list[str]:
    return read(pid, "cmdline").split("\0")[:-1]


def variables(pid: int) -> dict[str, str]:
    """Those that it was started with, unless it has overwritten them by renaming itself."""
    pairs = (item.partition("=") for item in read(pid, "environ").split("\0"))
    return {name: value for name, equals, value in pairs if name and equals}


def mapped_files(pid: int) -> set[str]:
    rows = (line.split(maxsplit=5) for line in read(pid, "maps").splitlines())
    return {row[5] for row in rows if len(row) == 6 and row[5].startswith("/")}


def open_files(pid: int) -> Iterator[str]:
    """What each descriptor leads to: a path, or something like `socket:[INODE]`."""
    with suppress(OSError):
        yield from (link(pid, f"fd/{name}") for name in os.listdir(f"/proc/{pid}/fd"))


def groups(pid: int) -> set[int]:
    rows = (line.split() for line in read(pid, "status").splitlines())
    return {int(word) for row in rows if row[:1] in (["Gid:"], ["Groups:"]) for word in row[1:]}


def link(pid: int, name: str) -> str:
    """Such as its `exe` or its `cwd`."""
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/{name}")
    return ""


def root_of(pid: int) -> Path:
    """Below this, paths mean what they do to that process, in a container too."""
    return Path(f"/proc/{pid}/root")


def has_our_files(pid: int) -> bool:
    return link(pid, "ns/mnt") == link(os.getpid(), "ns/mnt") and link(pid, "root") == "/"


def uid(pid: int) -> Optional[int]:
    with suppress(OSError):
        return os.stat(f"/proc/{pid}").st_uid
    return None


def read(pid: int, name: str) -> str:
    """One of its files, such as `cgroup`."""
    with suppress(OSError):
        return os.fsdecode(Path(f"/proc/{pid}/{name}").read_bytes())
    return ""

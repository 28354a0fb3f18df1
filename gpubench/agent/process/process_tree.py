"""Finds processes. Each is known by its boot, id and start time, never by its name."""

import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Optional

from gpubench.agent.process import running
from gpubench.contract.processes import ProcessId

_PR_SET_CHILD_SUBREAPER = 36


def become_subreaper() -> None:
    """Orphans among our descendants become our children, however they detach themselves."""
    if sys.platform == "linux":
        import ctypes

        if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
            raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def retitle(title: bytes) -> None:
    """Changes the command line that `ps` shows, as far as the present one leaves room."""
    with suppress(OSError), open("/proc/self/mem", "wb") as memory:
        start, end = map(int, _status(os.getpid())[45:47])
        memory.seek(start)
        memory.write(title.ljust(end - start, b"\0")[: end - start])


def _status(pid: int) -> list[bytes]:
    """The fields that follow the name."""
    with open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()


def find(pid: int) -> Optional[ProcessId]:
    """None once it has exited."""
    try:
        fields = _status(pid)
    except OSError:
        return None
    # A process whose first thread has exited reads as a zombie while the others still run.
    if not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1):
        return None
    return ProcessId(pid, parent=int(fields[1]), started=int(fields[19]))


def cpu_seconds(pid: int) -> float:
    """Of all its threads; 0 once it has gone."""
    with suppress(OSError):
        return sum(map(int, _status(pid)[11:13])) / os.sysconf("SC_CLK_TCK")
    return 0.0


def everyone() -> Iterator[ProcessId]:
    return filter(None, map(find, running.pids()))


def descendants(root: int, spared: Collection[int] = ()) -> list[ProcessId]:
    children = defaultdict(list)
    for process in everyone():
        if process.pid not in spared:
            children[process.parent].append(process)
    found = children.pop(root, [])
    for process in found:
        found.extend(children.pop(process.pid, ()))
    return found


def boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""


def is_alive(process: ProcessId) -> bool:
    current = find(process.pid)
    return current is not None and current.started == process.started


def with_descendants(known: Iterable[ProcessId]) -> list[ProcessId]:
    found: dict[int, ProcessId] = {}
    for process in known:
        if process.pid not in found and is_alive(process):
            found.update((p.pid, p) for p in (process, *descendants(process.pid)))
    return list(found.values())

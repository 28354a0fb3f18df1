"""Ends processes: TERM, then KILL."""

import os
import signal
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Callable

from gpubench.agent.process.process_tree import descendants, find, is_alive, with_descendants
from gpubench.contract.processes import ProcessId

_GRACE_S, _KILL_WAIT_S = 0.5, 10.0


def end(
    members: Callable[[], list[ProcessId]],
    grace_s: Callable[[], float],
    kill_wait_s: float,
    first: Collection[ProcessId] = (),
) -> list[ProcessId]:
    """The grace period may be cut short meanwhile. Returns those that not even KILL could end.

    The others get TERM only when those in `first` have gone.
    """
    start = time.monotonic()
    warned: set[int] = set()
    while alive := members():
        waited, grace = time.monotonic() - start, grace_s()
        if waited > grace + kill_wait_s:
            break
        due = list(filter(is_alive, first)) or alive
        for process in alive if waited >= grace else due:
            if waited >= grace:
                send(process, signal.SIGKILL)
            elif process.pid not in warned:
                warned.add(process.pid)
                send(process, signal.SIGTERM)
        time.sleep(0.01 if waited < 1 else 0.1)
    return alive


def end_programs(members: Callable[[], list[ProcessId]]) -> list[ProcessId]:
    """With little patience: they are a job's, not a server."""
    return end(members, lambda: _GRACE_S, _KILL_WAIT_S)


def end_descendants(spared: Collection[int] = (), but: Collection[int] = ()) -> list[ProcessId]:
    """Those of this process. The `spared` keep their own descendants; those in `but` do not."""
    try:  # far quicker than reading about every process of a busy host
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    return end_programs(lambda: [p for p in descendants(os.getpid(), spared) if p.pid not in but])


def end_child(pid: int) -> list[ProcessId]:
    """One that has not been waited for, with its descendants."""
    known = list(filter(None, [find(pid)]))

    def members() -> list[ProcessId]:
        known[:] = with_descendants(known)  # they are orphans once it has gone
        return list(known)

    return end_programs(members)


def send(process: ProcessId, number: int) -> bool:
    """False if it is another user's."""
    try:
        with suppress(ProcessLookupError):
            if is_alive(process):
                os.kill(process.pid, number)
    except PermissionError:
        return False
    return True

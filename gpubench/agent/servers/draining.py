"""Ends a server's processes in the order that lets it finish the requests that it has."""

import re
import signal
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Callable, NamedTuple, Optional

from gpubench.agent.network import ports
from gpubench.agent.process import termination
from gpubench.agent.process.exits import signal_of
from gpubench.agent.servers.containers import ending, network
from gpubench.agent.servers.containers.container import ServerContainer
from gpubench.agent.servers.store.logfile import LogFile
from gpubench.agent.servers.store.processes import KILL_WAIT_S
from gpubench.contract.engines import ENGINES
from gpubench.contract.processes import ProcessId

_LAST_LINES = 10  # a wrapper script may add some of its own


class Drained(NamedTuple):
    survivors: list[ProcessId]
    overran: bool  # its grace period ended before it did


def drain(
    members: Callable[[], list[ProcessId]],
    port: Optional[int],
    grace_s: Callable[[], float],
    launch: Path,
) -> Drained:
    """An engine takes the end of a worker for a crash, and a wrapper script passes no signal on.

    The launch's containers go first, unless the port is that of a process outside them.
    """
    began, first, overran = time.monotonic(), top_processes(members(), port), False

    def left_s() -> float:
        return grace_s() - (time.monotonic() - began)

    containers = ServerContainer.of(launch)
    if not first or network.holder(containers, port):
        overran = ending.drain(launch, port, left_s)
    spent_s = time.monotonic() - began
    had_time = left_s() > 0 or not containers
    survivors = termination.end(members, lambda: max(0, grace_s() - spent_s), KILL_WAIT_S, first)
    overran |= had_time and left_s() <= 0
    overran |= ending.drain(launch, port, left_s)
    return Drained(survivors, overran and grace_s() > 0)


def has_drained(log: LogFile, returncode: int) -> bool:
    """Whether the KILL that ended it was its own last step. A recipe need not name its engine."""
    tail = "\n".join(log.last(1 << 14).decode(errors="replace").splitlines()[-_LAST_LINES:])
    farewells = (engine.farewell for engine in ENGINES.values() if engine.farewell)
    return signal_of(returncode) == signal.SIGKILL and any(re.search(f, tail) for f in farewells)


def top_processes(members: Sequence[ProcessId], port: Optional[int]) -> list[ProcessId]:
    """Those that listen on the port, without the workers that only inherited their socket."""
    sockets = {listener.inode for listener in ports.listeners(port)} if port else set()
    holders = {each.pid for each in members if sockets and sockets & ports.sockets_of([each.pid])}
    parents = {each.pid: each.parent for each in members}

    def below_a_holder(pid: int) -> bool:
        return pid in parents and (parents[pid] in holders or below_a_holder(parents[pid]))

    return [each for each in members if each.pid in holders and not below_a_holder(each.pid)]

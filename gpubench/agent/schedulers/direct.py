"""A supervisor as a process of this machine.

It is started before it is given its folder. So it can load while the laptop still plans, and a
server's name stays off its command line, out of reach of a `pkill -f sglang`.
"""

import os
import select
import socket
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from gpubench.agent import entry_points
from gpubench.agent.process import helpers
from gpubench.agent.process.helpers import Tethered
from gpubench.agent.schedulers.interface import SUPERVISOR_LOG, Assignment, Scheduler

_IDLE_S = 0.1

_on_standby: dict[str, Tethered] = {}


class Direct(Scheduler):
    def start(self, assignment: Assignment) -> Tethered:
        entry = assignment.entry_points.here
        with (self.folder / SUPERVISOR_LOG).open("wb") as log:
            supervisor = _on_standby.pop(entry, None) or _spawn(entry)
            with suppress(OSError):  # it has died, which the free lock will tell
                descriptors = [assignment.held, log.fileno()]
                socket.send_fds(supervisor.lifeline, [os.fsencode(self.folder)], descriptors)
        return supervisor


def put_on_standby(entry: str, likely: str, *possible: str) -> None:
    """Forks the next supervisor now, which then loads the `likely` entry point.

    If it is kept waiting, as by the sync of a large tree, it loads the `possible` modules too.
    """

    def stand_by() -> None:
        _load([likely])
        if not select.select([0], [], [], _IDLE_S)[0]:
            _load(possible)
        _await_folder(entry)

    _load([entry])  # most of which both need
    _on_standby[entry] = helpers.fork_tethered(stand_by, entry.removeprefix("gpubench.agent."))


def _spawn(entry: str) -> Tethered:
    command = helpers.agent_command(f"{__name__}:_await_folder", entry)
    return helpers.start_tethered(command, helpers.NOWHERE)


def _await_folder(entry: str) -> None:
    """Exits if the agent does so without sending one."""
    with socket.socket(fileno=os.dup(0)) as lifeline:
        folder, descriptors, _, _ = socket.recv_fds(lifeline, 1 << 16, 2)
    if folder:
        lock, log = descriptors
        os.set_inheritable(lock, False)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.close(log)
        entry_points.named(entry)(os.fsdecode(folder))


def _load(entries: Sequence[str]) -> None:
    for entry in entries:
        with suppress(Exception):  # whatever needs it will fail on it, and say why
            import_module(entry.partition(":")[0])

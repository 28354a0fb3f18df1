"""Notices a `run` that passed the stubs by, as one does that names its client's full path.

Its container has no label of ours. Podman's is still known to be the launch's, by a monitor that
is among the launch's processes. A daemon's is not, and is never touched.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Optional

from gpubench.agent.process import helpers, running
from gpubench.agent.servers.containers import command_line, keeper, unfollowed
from gpubench.agent.servers.containers.command_line import ContainerCommand
from gpubench.agent.servers.containers.container import ServerContainer
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.containers import LABEL
from gpubench.contract.processes import ProcessId

_DEED = "ran a container client by a path of its own"
_FIX = "call it as plain `docker` or `podman`, and end that container by hand"


class Bypasses:
    def __init__(self, folder: ServerFolder) -> None:
        self._folder = folder
        self._seen: set[tuple[int, int, str]] = set()
        self._runs: list[list[str]] = []  # a client's forks have its words too
        self._unmatched: Optional[tuple[ServerContainer, Path]] = None  # with its note
        self._keepers: list[helpers.Child] = []  # once dropped, a Popen would reap its process

    def look(self, members: Sequence[ProcessId]) -> None:
        """`members` has parents before their children, but a monitor leaves its client."""
        monitors = []
        for process in members:
            identity = process.pid, process.started, running.link(process.pid, "exe")
            if identity not in self._seen and (words := running.arguments(process.pid)):
                self._seen.add(identity)
                if os.path.basename(words[0]) == "conmon":
                    monitors.append(words)
                elif words in self._runs:
                    continue
                elif (run := command_line.parse(words)) and _has_passed_by(run):
                    self._runs.append(words)
                    env, cwd = running.variables(process.pid), running.link(process.pid, "cwd")
                    record = keeper.record_of(run, self._folder, env, cwd, process)
                    container = ServerContainer.note(self._folder.path, record)
                    self._unmatched = container, unfollowed.note(self._folder.path, _DEED, _FIX)
        for monitor in monitors:
            self._adopt(monitor)

    def _adopt(self, monitor: list[str]) -> None:
        is_new = "-c" in monitor[:-1] and {"-e", "--exec"}.isdisjoint(monitor)
        if self._unmatched and is_new:
            found = monitor[monitor.index("-c") + 1]
            if all(each.record.id != found for each in ServerContainer.of(self._folder.path)):
                (container, note), self._unmatched = self._unmatched, None
                container.update(id=found)
                self._keepers.append(keeper.start(self._folder, container))
                note.unlink(missing_ok=True)


def _has_passed_by(command: ContainerCommand) -> bool:
    return command.action == "run" and not command.has_label(LABEL)

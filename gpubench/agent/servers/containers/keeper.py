"""The process that stands for a container among those of its launch.

It lives as long as the container, copies a detached one's log, and exits with its status.
So the supervisor needs to know nothing of containers to see one die.
"""

import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, Optional

from gpubench.agent import secrets
from gpubench.agent.entry_points import name_of
from gpubench.agent.process import helpers, process_tree
from gpubench.agent.servers.containers.command_line import ContainerRun
from gpubench.agent.servers.containers.container import ServerContainer
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.containers import ContainerRecord
from gpubench.contract.errors import HostError
from gpubench.contract.processes import ProcessId

_LOST = 125  # as the clients exit when the engine, and not the container, has failed
_ENGINE_PATIENCE_S = 60.0  # a daemon may restart under its containers


def record_of(
    run: ContainerRun,
    folder: ServerFolder,
    env: Mapping[str, str],
    cwd: str,
    caller: Optional[ProcessId],
) -> ContainerRecord:
    hidden = list(filter(None, secrets.read(folder.secrets).values()))
    return ContainerRecord(
        tuple(run.client),
        {name: text for name, text in env.items() if not any(each in text for each in hidden)},
        cwd,
        detached=run.is_detached,
        temporary=run.has("--rm"),
        caller=caller,
    )


def start(folder: ServerFolder, container: ServerContainer) -> helpers.Child:
    command = helpers.agent_command(name_of(keep), str(container.path))
    with folder.log.path.open("ab") as log:
        return helpers.start(command, log.fileno(), mark=folder.mark)


def keep(path: str) -> NoReturn:
    """The entry point. Both of its streams are the server's log."""
    container = ServerContainer.at(Path(path))
    container.update(keeper=process_tree.find(os.getpid()))
    try:
        status = _follow(container) if _has_started(container) else 0
    except HostError as error:
        print(f"gpubench: {error}: {error.problem.evidence}", flush=True)
        status = _LOST
    sys.exit(status if container.record.detached else 0)  # otherwise its client tells


def _has_started(container: ServerContainer) -> bool:
    """Pulling its image may take an hour. If it never starts, its client has said why."""
    began, caller = time.monotonic(), container.record.caller
    while True:
        is_last = not (caller and process_tree.is_alive(caller))
        with suppress(HostError):
            if container.identify():
                return True
        if is_last:
            return False
        time.sleep(min(2.0, 0.1 + (time.monotonic() - began) / 20))


def _follow(container: ServerContainer) -> int:
    record = container.record
    copy = None
    if record.detached:
        logs = [*record.client, "logs", "--follow", record.id]
        copy = helpers.start(logs, helpers.OUR_LOG, cwd=container.cwd, env=record.env)
    status = _status(container)
    if copy:
        copy.wait()
    if record.detached and record.temporary:
        container.remove()
    return status


def _status(container: ServerContainer) -> int:
    answered = time.monotonic()
    while True:
        with suppress(HostError, ValueError):
            return int(container.ask("wait", container.record.id, timeout_s=None)) % 256
        try:
            if not container.is_running():  # someone has removed it
                return _LOST
            answered = time.monotonic()
        except HostError:
            if time.monotonic() - answered > _ENGINE_PATIENCE_S:
                raise
        time.sleep(1)

"""The process that stands for a container among those of its launch.

It lives as long as the container, copies a detached one's log, and exits with its status.
So the supervisor sees one die as it would any process.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, Optional

from gpubench.agent import secrets
from gpubench.agent.entry_points import name_of
from gpubench.agent.process import helpers, process_tree
from gpubench.agent.servers.containers.command_line import ContainerCommand
from gpubench.agent.servers.containers.container import ServerContainer, folder_for
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.containers import ContainerRecord
from gpubench.contract.errors import HostError
from gpubench.contract.processes import ProcessId
from gpubench.storage import stored

ENGINE_FAILED = 125  # as the clients exit when the engine, and not the container, has failed
_LAST_WORDS_S = 2.0
_FAILURE = "container-failure"
# Those of a container that was stopped or removed, as a script may do to a helper of its own.
_AS_IF_STOPPED = (ENGINE_FAILED, 128 + signal.SIGKILL, 128 + signal.SIGTERM)
_ENGINE_PATIENCE_S = 60.0  # a daemon may restart under its containers


def record_of(
    run: ContainerCommand,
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
        status = ENGINE_FAILED
    if not container.record.keeper_tells_status:
        sys.exit(0)
    if status:
        with suppress(OSError):
            stored.write_atomically(container.path.parents[1] / _FAILURE, b"%d" % status)
    sys.exit(status)


def failure(launch: Path, starting: bool) -> int:
    """The status of a container that has failed since the last call, or 0.

    A script that waits for its server to answer would never notice.
    """
    with suppress(OSError, ValueError):
        status = int((launch / _FAILURE).read_bytes())
        (launch / _FAILURE).unlink()
        return 0 if starting and status in _AS_IF_STOPPED else status
    return 0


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
        since = ["--since", record.since] if record.since else []
        logs = [*record.client, "logs", "--follow", *since, record.id]
        copy = helpers.start(logs, helpers.OUR_LOG, cwd=folder_for(record), env=record.env)
    status = _status(container)
    if copy:
        _finish_log(container, copy)
    elif status and record.started:  # compose has yet to print them
        time.sleep(_LAST_WORDS_S)
    if record.detached and record.temporary:
        container.remove()
    return status


def _finish_log(container: ServerContainer, copy: helpers.Child) -> None:
    """It would go on with the next life of a container that has a restart policy."""
    while copy.poll() is None:
        with suppress(subprocess.TimeoutExpired):
            copy.wait(_LAST_WORDS_S)
        if copy.poll() is None and container.find():
            copy.terminate()


def _status(container: ServerContainer) -> int:
    answered = time.monotonic()
    while True:
        with suppress(HostError, ValueError):
            return int(container.ask("wait", container.record.id, timeout_s=None)) % 256
        try:
            if not container.is_running():  # someone has removed it
                return ENGINE_FAILED
            answered = time.monotonic()
        except HostError:
            if time.monotonic() - answered > _ENGINE_PATIENCE_S:
                raise
        time.sleep(1)

"""Keeps a server's log within its bound after the server's supervisor has been killed."""

import time
from contextlib import suppress
from pathlib import Path

from gpubench.agent.process import helpers
from gpubench.agent.process.process_tree import with_descendants
from gpubench.agent.servers.store import processes
from gpubench.agent.servers.store.folder import ServerFolder


def stand_by(folder: ServerFolder) -> helpers.Tethered:
    """Starts a shell that waits on a pipe, and takes over unless it is dismissed."""
    successor = helpers.agent_command(f"{__name__}:take_over")
    command = ["bash", "-c", 'read -r || exec "$@"', "log-trimmer", *successor]
    return helpers.start_tethered(command, helpers.OUR_LOG, cwd=folder.path)


def take_over() -> None:
    folder = ServerFolder.at(Path.cwd())
    limit, members = folder.launch().plan.recipe.log_bytes, processes.of(folder)
    while members := with_descendants(members) or processes.of(folder):
        with suppress(OSError):
            folder.log.trim(limit)
        time.sleep(0.2)

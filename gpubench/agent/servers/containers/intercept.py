"""Stands between a launch and its container client, and notes each container that it runs.

The note is on the disk before the container exists, and its label is unique. So no container
of a launch is missed, whatever is killed when, and no other is ever taken for one.
"""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from gpubench.agent.process import process_tree
from gpubench.agent.servers.containers import command_line, keeper, stubs
from gpubench.agent.servers.containers.command_line import ContainerRun
from gpubench.agent.servers.containers.container import ServerContainer
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.containers import LABEL
from gpubench.contract.site import VISIBLE_DEVICES


def intercept(launch: str, *words: str) -> NoReturn:
    """The entry point. It becomes the real client, so that signals and statuses are its own."""
    folder, command = ServerFolder.at(Path(launch)), list(words)
    ours = stubs.folder_of(folder.path)
    # Or a `docker` that is a script around `podman` would have one container noted twice.
    search = os.pathsep.join(p for p in os.get_exec_path() if Path(p).parent != ours)
    env = {**os.environ, "PATH": search}
    if run := command_line.parse(words):
        command = _noted(run, folder, env)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


def _noted(run: ContainerRun, folder: ServerFolder, env: dict[str, str]) -> list[str]:
    record = keeper.record_of(run, folder, env, os.getcwd(), process_tree.find(os.getpid()))
    record = record._replace(label=f"{LABEL}={os.urandom(16).hex()}")
    keeper.start(folder, ServerContainer.note(folder.path, record))

    defaults, overrides = ["--label", record.label], []
    if run.has_every_gpu:  # or it would take the first card, whatever the recipe's `gpus` are
        for name in (name for name in (VISIBLE_DEVICES, "CUDA_DEVICE_ORDER") if name in env):
            defaults += ["--env", f"{name}={env[name]}"]
    if run.has("-t", "--tty") and not run.is_detached:  # Docker refuses that without a terminal
        overrides.append("--tty=false")
    if record.temporary and run.is_detached:  # its keeper removes it, once it has read its log
        overrides.append("--rm=false")
    return run.command(defaults, overrides)

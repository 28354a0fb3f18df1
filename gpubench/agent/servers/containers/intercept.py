"""Stands between a launch and its container client, and notes each container that it starts.

A note is on the disk before the container runs. So none is left in silence, whatever is killed
when, and no other is ever taken for one of the launch's.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from gpubench.agent.process import helpers, process_tree
from gpubench.agent.process.exits import shell_status
from gpubench.agent.servers.containers import cards, command_line, keeper, stubs, unfollowed
from gpubench.agent.servers.containers.command_line import ContainerCommand
from gpubench.agent.servers.containers.container import ServerContainer, inspect
from gpubench.agent.servers.containers.starts import Start
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.containers import LABEL
from gpubench.contract.errors import HostError

_BY_HAND = "end that by hand, and start it with `run`"


def intercept(launch: str, *words: str) -> NoReturn:
    """The entry point. Its signals and its status are those of the real client."""
    folder = ServerFolder.at(Path(launch))
    ours = stubs.folder_of(folder.path)
    # Or a `docker` that is a script around `podman` would have one container noted twice.
    os.environ["PATH"] = os.pathsep.join(p for p in os.get_exec_path() if Path(p).parent != ours)
    command = command_line.parse(words)
    try:
        if command is None or command.has("--help"):
            _become(list(words))
        Interception(command, folder).carry_out()
    except OSError as error:
        print(f"{error.filename or words[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


class Interception:
    def __init__(self, command: ContainerCommand, folder: ServerFolder) -> None:
        self._command, self._folder = command, folder
        self._us = process_tree.find(os.getpid())
        self._record = keeper.record_of(command, folder, os.environ, os.getcwd(), self._us)

    def carry_out(self) -> NoReturn:
        action = self._command.action
        if action in ("run", "create"):
            self._make()
        if action in ("start", "compose"):
            self._start()
        if action == "exec":
            self._enter()
        self._pass_on(f"ran `{' '.join(self._command.before[-2:])}`", self._command.line())

    def _make(self) -> NoReturn:
        command = self._command
        if conflict := cards.conflict(command, os.environ, self._folder.launch()):
            _refuse(conflict)
        record = self._record._replace(label=f"{LABEL}={os.urandom(16).hex()}")
        defaults, overrides = ["--label", record.label, *cards.options(command, os.environ)], []
        if command.action == "create":  # this record only removes it: its `start` gets another
            ServerContainer.note(self._folder.path, record._replace(caller=None))
        else:
            keeper.start(self._folder, ServerContainer.note(self._folder.path, record))
            overrides = _without_terminal(command)
        if command.values("--restart"):  # it would hide a death, and outlast a reboot unwatched
            overrides.append("--restart=no")
        if record.temporary and record.detached:  # its keeper removes it, once it has read its log
            overrides.append("--rm=false")
        _become(command.line(defaults, overrides))

    def _start(self) -> NoReturn:
        command = self._command
        deed = f"started containers with `{command.action}` that could not be listed"
        try:
            start = Start(command, self._folder, self._record, os.environ)
        except HostError:
            self._pass_on(deed, command.line())
        if names := start.endangered():
            _refuse(
                f"{', '.join(names)} runs already, and would be stopped with this server:"
                " stop it first, or start the containers detached"
            )
        note = unfollowed.note(self._folder.path, deed, _BY_HAND, finder=self._us)
        client, began = helpers.start_wrapped(command.line()), time.monotonic()
        while client.poll() is None and not (start.keepers and self._folder.status().ready):
            if not command.is_detached and start.look() and start.keepers:
                note.unlink(missing_ok=True)  # when it is ended, it stops any others itself
            with suppress(subprocess.TimeoutExpired):  # pulling an image may take an hour
                client.wait(min(2.0, 0.2 + (time.monotonic() - began) / 20))
        client.wait()
        is_over = start.keepers and not command.is_detached
        if is_over or start.look():
            note.unlink(missing_ok=True)
        _exit_as(client)

    def _enter(self) -> NoReturn:
        command = self._command
        line = command.line(overrides=_without_terminal(command))
        with suppress(HostError):  # its client will say what is wrong
            (facts,) = inspect(self._record, *command.rest[:1])
            if not ServerContainer.is_of(self._folder.path, facts):
                deed = f"ran a program in {command.rest[0]}, a container that it did not start"
                self._pass_on(deed, line)
        _become(line)

    def _pass_on(self, deed: str, line: list[str]) -> NoReturn:
        """The note goes if the client fails, or has seen its program end, of its own accord."""
        note = unfollowed.note(self._folder.path, deed, _BY_HAND)
        client = helpers.start_wrapped(line)
        is_attached = self._command.action == "exec" and not self._command.is_detached
        is_over = client.wait() > 0 or (is_attached and client.returncode == 0)
        if is_over and not (self._folder.stop_request() or self._folder.status().end):
            note.unlink()
        _exit_as(client)


def _without_terminal(command: ContainerCommand) -> list[str]:
    """Docker refuses to attach one where there is none."""
    return ["--tty=false"] if command.has("-t", "--tty") and not command.is_detached else []


def _become(line: list[str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them
        signal.signal(number, signal.SIG_DFL)
    os.execvp(line[0], line)


def _exit_as(client: helpers.Child) -> NoReturn:
    """On its way out, Python would reap the keepers, whose statuses the supervisor needs."""
    os._exit(shell_status(client.returncode))


def _refuse(why: str) -> NoReturn:
    print(f"Error: {why}", file=sys.stderr)
    sys.exit(keeper.ENGINE_FAILED)

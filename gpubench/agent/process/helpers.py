"""Starts processes that go on by themselves: more of this agent, or a script."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Callable, NamedTuple, Optional

from gpubench.agent.process import process_tree
from gpubench.agent.process.marks import ProcessMark
from gpubench.contract.package import AGENT, PYTHON_FLAGS

NOWHERE = subprocess.DEVNULL
OUR_LOG = 2

Child = subprocess.Popen[bytes]


class Tethered(NamedTuple):
    pid: int
    lifeline: socket.socket  # its standard input, which closes at the latest when we die

    def dismiss(self) -> None:
        """For a helper that acts if we die: a line tells it not to. Waits until it has exited."""
        with suppress(OSError), self.lifeline:  # it may have been killed, or dismissed already
            self.lifeline.sendall(b"\n")
            self.lifeline.recv(1)


def agent_command(entry: str, *arguments: str) -> list[str]:
    """Runs a function of this agent, given as `MODULE:FUNCTION`; see `__main__`."""
    return [sys.executable, PYTHON_FLAGS, str(AGENT / "__main__.py"), entry, *arguments]


def start(
    command: Sequence[str],
    log: int,
    *,
    stdin: int = NOWHERE,
    stdout: Optional[int] = None,
    inherits: Sequence[int] = (),
    cwd: Optional[Path] = None,
    env: Optional[Mapping[str, str]] = None,
    mark: Optional[ProcessMark] = None,
) -> Child:
    """In a session of its own, so that neither a Ctrl-C nor a hang-up of ours reaches it.

    Both of its streams go to the descriptor `log`, unless `stdout` is given.
    """
    return subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        stdin=stdin,
        stdout=log if stdout is None else stdout,
        stderr=log,
        pass_fds=inherits,
        start_new_session=True,
        preexec_fn=mark.put_on if mark else None,
    )


def start_tethered(
    command: Sequence[str],
    log: int,
    *,
    inherits: Sequence[int] = (),
    cwd: Optional[Path] = None,
    env: Optional[Mapping[str, str]] = None,
) -> Tethered:
    ours, theirs = socket.socketpair()
    with theirs:
        child = start(command, log, stdin=theirs.fileno(), inherits=inherits, cwd=cwd, env=env)
    return Tethered(child.pid, ours)


def fork_tethered(work: Callable[[], object], title: str) -> Tethered:
    """As `start_tethered` with no log, but it has all that we have loaded. We may have no thread.

    Its command line becomes the agent's path, by which `old_agents` sees that in use, and `title`.
    """
    ours, theirs = socket.socketpair()
    if pid := os.fork():
        theirs.close()
        return Tethered(pid, ours)
    try:
        os.setsid()
        process_tree.retitle(os.fsencode(f"{sys.argv[0]}\0{title}"))
        os.dup2(theirs.fileno(), 0)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(1, 2)
        os.closerange(3, max(map(int, os.listdir("/dev/fd"))) + 1)
        work()
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(1)  # what lies above is the parent's work


def start_wrapped(command: Sequence[str]) -> Child:
    """For a wrapper that has work left afterwards. The child gets its streams and its signals."""
    child = subprocess.Popen(command, close_fds=False)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: child.send_signal(received))
    return child


def start_script(script: Path, log: int, mark: Optional[ProcessMark] = None) -> Child:
    return start(["nohup", "bash", str(script)], log, mark=mark)

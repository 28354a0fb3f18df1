"""Starts a user's program where none of its signals can reach its supervisor.

The program gets a session of its own, and a stand-in for a parent: a copy of the supervisor that
holds nothing, blocks every signal, and waits. So `kill 0` and `kill $PPID` hit only that, and the
job loses nothing even if they kill it. The stand-in never collects the program's exit status. The
supervisor inherits that from it, as the subreaper that it must be.
"""

import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
import termios
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn, Optional

from gpubench.agent.process import process_tree
from gpubench.agent.process.marks import ProcessMark

_PIDS = struct.Struct("ii")
_SIGNALS = signal.valid_signals()
_TITLE = b"gpubench: a program's parent"


class RunningProgram:
    """Leaving its `with` ends the stand-in, and not the program."""

    def __init__(
        self,
        command: Sequence[str],
        mark: ProcessMark,
        last_will: Sequence[str],
        stdin: Optional[int] = None,
        takes_terminal: bool = False,
        **options: Any,
    ) -> None:
        """`options` are Popen's. The stand-in runs the command `last_will` if this process dies.

        With `takes_terminal`, `stdin` becomes the terminal that sends the program its signals.
        """
        self._lifeline, theirs = socket.socketpair()
        self._pid = self.stand_in = 0
        self._has_stand_in = sys.platform == "linux"  # no other has subreapers

        def before_exec() -> None:
            if self._has_stand_in:
                _interpose(theirs, mark, last_will)
            if takes_terminal:
                _take_terminal()

        with theirs:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL if stdin is None else stdin,
                start_new_session=True,
                preexec_fn=before_exec,
                **options,
            )
        if self._has_stand_in:
            self._child.wait()
            self._pid, self.stand_in = _PIDS.unpack(self._lifeline.recv(_PIDS.size))

    def __enter__(self) -> "RunningProgram":
        return self

    def __exit__(self, *_: object) -> None:
        self._end_stand_in()
        self._lifeline.close()

    @property
    def running(self) -> bool:
        if not self._pid:
            return self._child.poll() is None
        if process_tree.find(self._pid):
            return True
        if os.access(f"/proc/{self._pid}/stat", os.R_OK):
            return False
        self._end_stand_in()  # `hidepid` hides a setuid program from all but its parent
        return not os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    def wait(self) -> int:
        """Its return code, once the stand-in has been ended."""
        if self._pid:
            return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self._child.wait()

    def _end_stand_in(self) -> None:
        if self._has_stand_in:
            self._has_stand_in = False
            os.kill(self.stand_in, signal.SIGKILL)
            os.waitpid(self.stand_in, 0)


def _take_terminal() -> None:
    """Only a session's leader can. A program inherits the signals that its ancestors ignore."""
    if os.getsid(0) != os.getpid():
        os.setsid()
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def _interpose(lifeline: socket.socket, mark: ProcessMark, last_will: Sequence[str]) -> None:
    """Between Popen's fork and its exec. Returns in the process that is to become the program."""
    if os.fork():
        os._exit(0)  # Popen waits for this one before it reports a failure to start
    process_tree.become_subreaper()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    wait, ready = os.pipe()
    if os.fork():
        _stand_in(lifeline, last_will)
    os.close(ready)
    os.read(wait, 1)  # until the stand-in has let go of the supervisor's locks and pipes
    lifeline.send(_PIDS.pack(os.getpid(), os.getppid()))
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    mark.put_on()


def _stand_in(lifeline: socket.socket, last_will: Sequence[str]) -> NoReturn:
    try:
        process_tree.retitle(_TITLE)
        os.dup2(os.open(os.devnull, os.O_RDWR), 1)
        os.dup2(1, 2)
        os.dup2(lifeline.fileno(), 0)
        os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
        with suppress(ConnectionResetError):
            os.read(0, 1)
        os.execv(last_will[0], list(last_will))
    finally:
        os._exit(0)

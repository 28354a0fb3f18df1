"""The laptop's end of contract/console.py, and the jobs whose program the user talks to."""

import math
import shlex
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from typing import Protocol

from gpubench.contract import console, frames
from gpubench.contract.console import ConsoleData, ConsoleReady, Resized, Window
from gpubench.contract.errors import Error
from gpubench.contract.events import Emit
from gpubench.contract.jobs import Exited
from gpubench.contract.journal import Finished
from gpubench.transport.channel import Channel
from gpubench.transport.choice import transport_for
from gpubench.workflows.hosts.remote import Remote

# Pieces of input. They fit into ssh's buffers, so a program that stops reading blocks no write.
_UNDER_WAY = 16


class User(Protocol):
    """Their standard input, and their terminal if they have one."""

    def window(self) -> Window | None:
        """As it is now. None without a terminal."""

    def read(self) -> bytes | None:
        """Waits a moment for input: None if none came, and empty at its end."""

    def show(self, data: bytes) -> None: ...

    def handed_over(self) -> AbstractContextManager[None]:
        """Inside, every key of a terminal goes to the program, Ctrl-C too."""


def attend(remote: Remote, start: Callable[[Emit], Finished], user: User | None, emit: Emit) -> int:
    """Runs the job with `start`, and returns its program's exit status."""
    statuses = []
    with ExitStack() as connection:

        def take(event: object) -> None:
            if isinstance(event, ConsoleReady) and user:
                _Connection(remote, event.command, user, connection)
            elif isinstance(event, Exited):
                connection.close()
                statuses.append(event.status)
            else:
                emit(event)

        finished = start(take)
    if finished.problem:
        raise finished.problem.error()
    return statuses[0]


class _Connection:
    """Lasts until `stack` is closed. If it breaks, the job notices and says so."""

    def __init__(
        self, remote: Remote, command: tuple[str, ...], user: User, stack: ExitStack
    ) -> None:
        self._user, self._over = user, threading.Event()
        self._credit = threading.Semaphore(_UNDER_WAY)
        transport = stack.enter_context(closing(transport_for(remote.host.endpoint)))
        self._channel = Channel(transport, remote.host.name, f"exec {shlex.join(command)}")
        stack.callback(self._channel.close)
        self._channel.skip_to([frames.READY], 3 * frames.SILENCE_S)
        stack.enter_context(user.handed_over())
        threading.Thread(target=self._send, daemon=True).start()
        showing = threading.Thread(target=self._show, daemon=True)
        showing.start()
        stack.callback(showing.join)
        stack.callback(self._over.set)

    def _send(self) -> None:
        told, data = None, None
        with suppress(OSError):  # input that cannot be read must not pass for complete
            while data != b"" and not self._over.is_set():
                data = self._user.read()
                if (window := self._user.window()) and window != told:
                    self._channel.write(console.pack(Resized(told := window)))
                if data is not None:
                    self._credit.acquire()
                    self._channel.write(console.pack(ConsoleData(data)))
            return
        self._channel.close_input()

    def _show(self) -> None:
        def heed_end() -> None:
            if self._over.is_set():
                raise EOFError

        def read(size: int) -> bytes:
            return self._channel.read(size, math.inf, heed_end)

        with suppress(EOFError, Error, OSError):
            while (message := console.unpack(read)) != ConsoleData(b""):
                if isinstance(message, ConsoleData):
                    self._user.show(message.data)
                else:
                    self._credit.release()
        self._channel.close_input()

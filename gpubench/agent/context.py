"""What a handler may use of the command that it serves."""

from contextlib import ExitStack
from threading import Event
from typing import Protocol

from gpubench.contract.errors import Interrupted
from gpubench.contract.events import Emit
from gpubench.storage.locks import Waiter


class Context:
    def __init__(self, emit: Emit) -> None:
        self.emit = emit
        # Set by Ctrl-C on the laptop. A handler that waits must look at it.
        self.cancelled = Event()
        # What must last as long as the command, such as the pin on its snapshot.
        self.held = ExitStack()
        # The trees that this command has synced.
        self.synced: set[str] = set()
        # Children that are meant to outlive the command.
        self.spared: set[int] = set()
        # The API key of the host's service, if the laptop has one.
        self.service_key = ""

    def sleep(self, seconds: float) -> None:
        if self.cancelled.wait(seconds) if seconds else self.cancelled.is_set():
            raise Interrupted("interrupted")


class Caller(Waiter, Protocol):
    """A command, a job, or a server's supervisor."""

    @property
    def spared(self) -> set[int]: ...

"""The one interface that every transport has."""

import os
import re
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from gpubench.contract.events import Emit

_HIDE = 'export gpubench="$(printf %b "$1")"; exec "$0" -c "$2"'
_RUN = 'eval "unset gpubench; $gpubench"'
# What sh, bash, fish and csh do not all take as it stands, between single quotes.
_SPECIAL = re.compile(rb"[^ -~]|['\\!]")

CONNECT_TIMEOUT_S = 8  # unless the user's ssh configuration has its own
HELD_S = 2.0  # a login or a shell that takes longer may be waiting for the user


def bootstrap(script: str, shell: str = "sh") -> list[str]:
    """The command that runs a POSIX script, in words that any login shell passes on unchanged.

    On the pipe, the script would wait a round trip for sshd to take input. It does not stay on a
    command line, where the paths in it would be in reach of a `pkill -f sglang`.
    """
    escaped = _SPECIAL.sub(lambda byte: b"\\0%03o" % ord(byte[0]), os.fsencode(script))
    return [shell, "-c", _HIDE, shell, escaped.decode(), _RUN]


class Endpoint(NamedTuple):
    """How to reach a host."""

    name: str
    transport: Literal["local", "openssh", "fabric"] = "local"
    ssh: str = ""
    ssh_config: str = ""
    port: int | None = None
    identity: str = ""
    password_env: str = ""
    options: tuple[str, ...] = ()  # more of ssh's own, from a pasted command


class Pipe(Protocol):
    """To a shell on the host that runs a script."""

    def write(self, data: bytes) -> None:
        """Raises OSError when the link is down or has stopped taking data."""

    def read(self, timeout_s: float) -> bytes | None:
        """What has arrived: None if nothing came in time, empty at the end."""

    def close_input(self) -> None: ...

    def close(self) -> None: ...

    def errors(self) -> str:
        """The end of what was written to standard error."""


class Transport(Protocol):
    connect_s: float  # how long the user lets a connection take

    def open(self, script: str, emit: Emit) -> Pipe:
        """Logs in if it must, and tells `emit` what the host says meanwhile."""

    def close(self) -> None: ...


@runtime_checkable
class Shared(Protocol):
    """A transport whose connection outlives commands, and may have died in silence between them."""

    def patience_s(self) -> float | None:
        """How long a shell may take before the connection counts as dead; None if it is new."""

    def note_start(self, seconds: float) -> None:
        """A shell took this long on a new connection."""

    def reconnect(self) -> None:
        """Makes the next pipe use a new connection."""

"""The one interface that every transport has."""

from typing import Literal, NamedTuple, Protocol, runtime_checkable

from gpubench.contract.events import Emit

# All that a login shell ever parses; sh, bash, fish and csh agree on it. The first line of the
# pipe is the real command, in POSIX syntax.
BOOTSTRAP = 'read -r gpubench && eval "$gpubench"'
REMOTE_BOOTSTRAP = f"sh -c '{BOOTSTRAP}'"

CONNECT_TIMEOUT_S = 8  # unless the user's ssh configuration has its own
HELD_S = 2.0  # a login or a shell that takes longer may be waiting for the user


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
    """To a shell on the host that runs `BOOTSTRAP`."""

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

    def open(self, emit: Emit) -> Pipe:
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

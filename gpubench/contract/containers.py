"""What a host stores of a container that a launch has made or started."""

import signal
from typing import NamedTuple, Optional

from gpubench.contract.processes import ProcessId

LABEL = "gpubench.container"


class PublishedPort(NamedTuple):
    host: str  # the address; empty for all
    port: int
    inner: int


class ContainerRecord(NamedTuple):
    """`containers/*.json` in the launch's folder, from before it exists until it is removed."""

    client: tuple[str, ...]  # with its global options
    env: dict[str, str]  # the client's, which may choose the engine; without the secrets
    cwd: str
    label: str = ""  # that only this container has
    detached: bool = False
    temporary: bool = False  # it was run with --rm
    caller: Optional[ProcessId] = None  # the client that ran it
    keeper: Optional[ProcessId] = None
    # Of one that `start` or `compose` has started:
    borrowed: bool = False  # it was there before, so it is stopped and not removed
    started: str = ""  # the engine's time for that start, which tells it from someone's later one
    since: str = ""  # what it logged before this is not the launch's
    # The rest is known once it has started.
    id: str = ""
    name: str = ""
    main: Optional[ProcessId] = None  # if this machine shows it
    stop_signal: int = int(signal.SIGTERM)
    on_host_network: bool = False
    ports: tuple[PublishedPort, ...] = ()

    @property
    def keeper_tells_status(self) -> bool:
        """Otherwise its client does."""
        return self.detached or bool(self.started)

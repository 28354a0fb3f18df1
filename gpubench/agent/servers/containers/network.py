"""Whether a container answers on a port. The kernel's list of listeners alone does not say."""

import os
import socket
from collections.abc import Sequence
from typing import Optional

from gpubench.agent.network import ports
from gpubench.agent.servers.containers.container import ServerContainer
from gpubench.contract.containers import PublishedPort

_RELAY_S = 1.0


def holder(containers: Sequence[ServerContainer], port: Optional[int]) -> Optional[ServerContainer]:
    found = (
        each for each in containers if port and (published(each, port) or _listens(each, port))
    )
    return next(found, None)


def published(container: ServerContainer, port: int) -> Optional[PublishedPort]:
    return next((each for each in container.record.ports if each.port == port), None)


def lack(container: ServerContainer, mapping: PublishedPort) -> str:
    """The engine's relay takes connections from the start, or the kernel does and none listens."""
    where = f"port {mapping.inner} in the container {container.name}"
    if main := container.record.main:
        inside = ports.listeners(mapping.inner, seen_by=main.pid)
        if inside and all(listener.is_loopback for listener in inside):
            return f"{where} is open only to its own loopback: have the server listen on 0.0.0.0"
        return "" if inside else f"nothing listens on {where}"
    return "" if _stays_open(mapping) else f"nothing listens on {where}"


def listening_in(container: ServerContainer, port: Optional[int]) -> set[int]:
    """The ids of its processes that have the host's port, as far as their sockets are seen."""
    if not (port and (main := container.record.main)):
        return set()
    mapping = published(container, port)
    sockets = {each.inode for each in ports.listeners(mapping.inner if mapping else port, main.pid)}
    return {each.pid for each in container.processes() if sockets & ports.sockets_of([each.pid])}


def address(mapping: PublishedPort) -> str:
    return {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(mapping.host, mapping.host)


def _listens(container: ServerContainer, port: int) -> bool:
    """Root's processes hide their sockets. Then it is enough that the port was free before."""
    record, listeners = container.record, ports.listeners(port)
    if not (record.on_host_network and listeners):
        return False
    if record.main and not container.processes():
        return False
    if not (record.main and os.access(f"/proc/{record.main.pid}/fd", os.R_OK)):
        return True
    theirs = ports.sockets_of(process.pid for process in container.processes())
    return all(listener.inode in theirs for listener in listeners)


def _stays_open(mapping: PublishedPort) -> bool:
    """A relay hangs up when nothing is behind it."""
    try:
        connection = socket.create_connection((address(mapping), mapping.port), _RELAY_S)
    except OSError:
        return False
    with connection:
        try:
            return bool(connection.recv(1))
        except OSError as error:
            return isinstance(error, socket.timeout)

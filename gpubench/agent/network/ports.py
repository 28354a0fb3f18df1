"""Who listens on a TCP port, according to the kernel."""

import ipaddress
import socket
import struct
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, Optional

from gpubench.agent.process import running
from gpubench.contract.site import host_and_port

THIS_MACHINE = "this machine"
_LISTENING = "0A"


class Listener(NamedTuple):
    address: str  # at which this machine reaches it
    inode: int
    uid: int  # of whoever opened it
    is_loopback: bool = False  # other machines and containers cannot reach it

    def url(self, port: int) -> str:
        return url_of(self.address, port)


def url_of(address: str, port: int) -> str:
    return f"http://{f'[{address}]' if ':' in address else address}:{port}"


def listeners(port: int, seen_by: Optional[int] = None) -> list[Listener]:
    """Those for IPv4 first. `seen_by` is a process, which may have a network of its own."""
    found = []
    for table in ("tcp", "tcp6"):
        with (
            suppress(FileNotFoundError, ProcessLookupError),
            open(f"/proc/{seen_by or ''}/net/{table}") as file,
        ):
            for row in (line.split() for line in file if f":{port:04X} " in line):
                address, _, local_port = row[1].partition(":")
                if row[3] == _LISTENING and int(local_port, 16) == port:
                    found.append(_listener(address, int(row[9]), int(row[7])))
    return found


def sockets_of(pids: Iterable[int]) -> set[int]:
    """Their inodes."""
    files = (file for pid in pids for file in running.open_files(pid))
    return {int(file[8:-1]) for file in files if file.startswith("socket:[")}


def holder(listener: Listener) -> Optional[int]:
    """The lowest id among the processes that have it, of those that we may look into."""
    return next((pid for pid in running.pids() if listener.inode in sockets_of([pid])), None)


def owner(listener: Listener) -> str:
    """Without its arguments, which may hold someone's key."""
    if (pid := holder(listener)) and (name := running.read(pid, "comm").strip()):
        return f"{name} (pid {pid})"
    return "a process of another user or container"


def listener_at(url: str) -> Optional[Listener]:
    """None if the URL is another machine's, or if a container's port is forwarded by the kernel."""
    found = listeners(host_and_port(url)[1]) if THIS_MACHINE in machines(url) else []
    exact = (listener for listener in found if listener.address == host_and_port(url)[0])
    return next(exact, found[0] if found else None)


def machines(url: str) -> set[str]:
    """A URL's addresses. All of this machine's count as one: a server may listen on each."""
    name = host_and_port(url)[0]
    found = {name}
    with suppress(OSError):
        for family, _, _, _, address in socket.getaddrinfo(name, 0, type=socket.SOCK_STREAM):
            found.add(str(address[0]))
            with suppress(OSError), socket.socket(family) as probe:
                probe.bind(address)
                found.add(THIS_MACHINE)
    return found


def accepts(url: str) -> bool:
    try:
        socket.create_connection(host_and_port(url), timeout=2).close()
    except socket.timeout:  # its backlog is full
        return True
    except OSError:
        return False
    return True


def _listener(text: str, inode: int, uid: int) -> Listener:
    words = [int(text[at : at + 8], 16) for at in range(0, len(text), 8)]
    address = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
    if address.is_unspecified:
        return Listener("127.0.0.1" if address.version == 4 else "::1", inode, uid)
    address = getattr(address, "ipv4_mapped", None) or address
    return Listener(str(address), inode, uid, address.is_loopback)

"""`gpubench forward`."""

import select
import shlex
import socket
import threading
from contextlib import closing
from typing import NamedTuple, NoReturn
from urllib.parse import urlsplit

from gpubench.contract import frames
from gpubench.contract.errors import Refused
from gpubench.contract.events import Note
from gpubench.contract.servers import FIND_ADDRESS, ServerRef
from gpubench.contract.site import host_and_port
from gpubench.contract.tunnel import TUNNEL_COMMAND, Route, Tunnel
from gpubench.transport.channel import Channel
from gpubench.transport.choice import transport_for
from gpubench.workflows.hosts.remote import Remote

_LOOPBACK = "127.0.0.1"


class Forwarding(NamedTuple):
    host: str
    name: str
    url: str  # on the laptop
    port: int
    target: str  # as the host sees it


class Forwarder:
    def __init__(self, remote: Remote, name: str, port: int | None) -> None:
        """Listens from now on. Without `port`, on the server's own number if that is free."""
        self._remote = remote
        target = remote.call(FIND_ADDRESS, ServerRef(remote.site, name)).url
        self._listener = _listen(remote, port, host_and_port(target)[1])
        port = self._listener.getsockname()[1]
        url = urlsplit(target)._replace(netloc=f"{_LOOPBACK}:{port}").geturl()
        self.forwarding = Forwarding(remote.host.name, name, url, port, target)

    def run(self) -> None:
        """Until Ctrl-C. A dropped link ends the open connections; new ones wait for its return."""
        with self._listener:
            self._remote.persist(self._carry)

    def _carry(self) -> NoReturn:
        remote, server = self._remote, ServerRef(self._remote.site, self.forwarding.name)
        command = remote.call(TUNNEL_COMMAND, Route(server, self.forwarding.target))
        remote.close()  # the tunnel has a pipe of its own
        with closing(transport_for(remote.host.endpoint)) as transport:
            script = f"exec {shlex.join(command)}"
            with closing(Channel(transport, remote.host.name, script, remote.emit)) as channel:
                channel.begin(frames.SILENCE_S)
                near, over = Tunnel(channel.write), threading.Event()
                accepting = threading.Thread(target=self._accept, args=(near, over), daemon=True)
                accepting.start()
                try:
                    near.run(lambda size: channel.read(size, frames.SILENCE_S, lambda: None))
                finally:
                    over.set()
                    accepting.join(1)

    def _accept(self, near: Tunnel, over: threading.Event) -> None:
        while not over.is_set():
            if select.select([self._listener], [], [], 0.1)[0] and not over.is_set():
                try:
                    near.carry(self._listener.accept()[0])
                except OSError:  # the client gave up, or we are out of descriptors for now
                    over.wait(0.1)


def _listen(remote: Remote, asked: int | None, usual: int) -> socket.socket:
    port = usual if asked is None else asked
    try:
        return socket.create_server((_LOOPBACK, port), backlog=1024)
    except OSError as error:
        what = f"port {port} cannot be had on this machine"
        if asked is not None:
            fix = "choose another with --port, or 0 for any"
            raise Refused(what, evidence=error.strerror or "", fix=fix) from None
        remote.emit(Note(f"{what}, so another is used"))
        return socket.create_server((_LOOPBACK, 0), backlog=1024)

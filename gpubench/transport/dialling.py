"""The socket that Fabric speaks over: straight to the host, or through the user's proxy.

paramiko's own proxy dies of Ctrl-C, spins once its command has exited, and hides why it did.
"""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from gpubench.transport import keyboard
from gpubench.transport.ssh_config import SshConfig
from gpubench.transport.transcript import Transcript

_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}


def dial(config: SshConfig, said: Transcript) -> AbstractContextManager[socket.socket]:
    if config.proxy():
        return _through_proxy(config, said)
    for _ in range(config.attempts - 1):
        with suppress(OSError):
            return _direct(config)
        time.sleep(1)
    return _direct(config)


def _direct(config: SshConfig) -> socket.socket:
    family = _FAMILIES.get(config["addressfamily"], socket.AF_UNSPEC)
    source = (config["bindaddress"], 0) if config["bindaddress"] else None

    def connect(address: object) -> socket.socket:
        target = (str(address), int(config["port"]))
        sock = socket.create_connection(target, config.timeout_s or None, source)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # requests are small
        return sock

    *first, last = socket.getaddrinfo(config["hostname"], None, family, socket.SOCK_STREAM)
    for *_, address in first:
        with suppress(OSError):
            return connect(address[0])
    return connect(last[-1][0])


@contextmanager
def _through_proxy(config: SshConfig, said: Transcript) -> Iterator[socket.socket]:
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            proxy = subprocess.Popen(
                config.proxy(),
                env=keyboard.unattended_environment(),
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=said.file,
                start_new_session=True,
            )
        try:
            if config["proxyusefdpass"] == "yes":
                ours.settimeout(config.timeout_s or None)
                if not (passed := socket.recv_fds(ours, 1, 1)[1]):
                    raise EOFError("the ProxyCommand passed no connection")
                with socket.socket(fileno=passed[0]) as connection:
                    yield connection
            else:
                yield ours
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(proxy.pid, signal.SIGTERM)

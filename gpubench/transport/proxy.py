"""ProxyJump and ProxyCommand for Fabric.

paramiko's own proxy dies of Ctrl-C, spins once its command has exited, and hides why it did.
"""

import os
import re
import shlex
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress

from gpubench.transport.pipe import Endpoint


class Proxy:
    """A command whose standard input and output lead to the host's sshd, as a socket."""

    def __init__(self, line: str) -> None:
        self.socket, theirs = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                ["sh", "-c", f"exec {line}"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._log,
                start_new_session=True,
            )

    @classmethod
    def of(cls, endpoint: Endpoint, options: dict[str, list[str]]) -> "Proxy | None":
        host, port, user = (options[name][0] for name in ("hostname", "port", "user"))
        if jump := options.get("proxyjump"):
            earlier, _, last = jump[0].rpartition(",")
            command = ["ssh", "-oBatchMode=yes", "-W", f"[{host}]:{port}"]
            command += ["-F", endpoint.ssh_config] if endpoint.ssh_config else []
            command += ["-J", earlier] if earlier else []
            return cls(shlex.join([*command, f"ssh://{last}"]))
        if line := options.get("proxycommand"):
            tokens = {"h": host, "n": endpoint.ssh, "p": port, "r": user, "%": "%"}
            return cls(re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), line[0]))
        return None

    def errors(self) -> str:
        return os.pread(self._log.fileno(), 4096, 0).decode(errors="replace").strip()

    def close(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGTERM)
        self.socket.close()
        self._log.close()

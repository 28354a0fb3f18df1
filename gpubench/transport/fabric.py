"""Fabric, for logins by password with nobody at the keyboard."""

import logging
import select
import shlex
import socket
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from typing import Any

import fabric
import paramiko

from gpubench.contract.events import Emit
from gpubench.contract.frames import SILENCE_S
from gpubench.transport import failures, keyboard
from gpubench.transport.dialling import dial
from gpubench.transport.fabric_host_key import HostKeyCheck
from gpubench.transport.fabric_login import Login
from gpubench.transport.pipe import Endpoint, Pipe, bootstrap
from gpubench.transport.ssh_config import SshConfig
from gpubench.transport.transcript import Transcript

_ERROR_BYTES = 4096
_BROKEN = (paramiko.SSHException, OSError, EOFError)

# Without a handler, paramiko's thread prints a traceback for every broken connection.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class Fabric:
    def __init__(self, endpoint: Endpoint) -> None:
        self._config = SshConfig(endpoint)
        self.connect_s: float = self._config.timeout_s
        self._link: paramiko.Transport | None = None
        self._opened = ExitStack()

    def open(self, script: str, emit: Emit) -> Pipe:
        try:
            channel = self._session(emit)
            for pair in self._config.options.get("setenv", []):
                name, _, value = pair.partition("=")
                channel.set_environment_variable(name, value)
            # This request has no time limit of its own; closing the channel ends it.
            limit = threading.Timer(max(self.connect_s, SILENCE_S), channel.close)
            limit.start()
            try:
                channel.exec_command(shlex.join(bootstrap(script)))
            finally:
                limit.cancel()
        except _BROKEN as error:
            self.close()
            raise failures.unreachable(self._config, _words(error)) from None
        except BaseException:
            self.close()
            raise
        return _ChannelPipe(channel)

    def close(self) -> None:
        self._opened.close()
        self._link = None

    def _session(self, emit: Emit) -> paramiko.Channel:
        if self._link:
            with suppress(paramiko.ChannelException):  # the host allows a connection no more
                return self._link.open_session(timeout=self.connect_s or None)
        self._link = self._connect(emit)
        return self._link.open_session(timeout=self.connect_s or None)

    def _connect(self, emit: Emit) -> paramiko.Transport:
        config, attended = self._config, keyboard.is_attended()
        log = self._opened.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
        said = Transcript(log, emit, config.is_quiet)
        login, check = Login(config, said, attended), HostKeyCheck(config, emit, attended)
        began = time.monotonic()
        try:
            with said.shown():
                return self._log_in(
                    self._opened.enter_context(dial(config, said)), said, login, check
                )
        except _BROKEN as error:
            late = 0 < config.timeout_s <= time.monotonic() - began
            said.add(f"{config.key_name}: {'timed out' if late else _words(error)}")
            explain = failures.told_by_ssh if config.proxy() else failures.unreachable
            raise explain(config, said.text()) from None

    def _log_in(
        self, sock: socket.socket, said: Transcript, login: Login, check: HostKeyCheck
    ) -> paramiko.Transport:
        def make_link(sock: socket.socket, **options: Any) -> paramiko.Transport:
            link = paramiko.Transport(sock, **options)
            check.prefer_known(link)
            _keep_first_lines(link, said)
            return link

        config = self._config
        connection = fabric.Connection(
            config["hostname"],
            user=config["user"],
            port=int(config["port"]),
            config=fabric.Config(lazy=True, ssh_config=paramiko.SSHConfig()),
            connect_timeout=config.timeout_s,
            connect_kwargs={
                "sock": sock,
                "transport_factory": make_link,
                "auth_strategy": login,
                "banner_timeout": config.timeout_s or float("inf"),
                "compress": config["compression"] == "yes",
            },
        )
        connection.client.set_missing_host_key_policy(check)
        self._opened.callback(connection.client.close)
        connection.open()
        link: paramiko.Transport = connection.transport
        return link


def _words(error: BaseException) -> str:
    return str(error) or "the connection was closed"


def _keep_first_lines(link: paramiko.Transport, said: Transcript) -> None:
    """What comes before the host's version, paramiko drops, and then waits only 2 s for more."""
    read = link.packetizer.readline

    def version(timeout: float) -> str:
        while not (line := read(timeout)).startswith("SSH-"):
            said.add(line)
        return line

    link.packetizer.readline = version  # type: ignore[method-assign]


class _ChannelPipe:
    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel
        self._channel.settimeout(SILENCE_S)
        self._errors = b""

    def write(self, data: bytes) -> None:
        try:
            for start in range(0, len(data), 1 << 15):  # `sendall` copies its rest at each packet
                self._channel.sendall(data[start : start + (1 << 15)])
        except (paramiko.SSHException, EOFError) as error:
            raise BrokenPipeError(str(error)) from None

    def read(self, timeout_s: float) -> bytes | None:
        channel, deadline = self._channel, time.monotonic() + timeout_s
        # Standard error wakes `select` too.
        while select.select([channel], [], [], max(0, deadline - time.monotonic()))[0]:
            self._read_errors()
            if channel.eof_received or channel.closed or channel.recv_ready():
                try:
                    return channel.recv(1 << 20)
                except _BROKEN:
                    return b""
        return None

    def close_input(self) -> None:
        with suppress(*_BROKEN):
            self._channel.shutdown_write()

    def close(self) -> None:
        with suppress(*_BROKEN):
            self._channel.close()

    def errors(self) -> str:
        self._read_errors()
        return self._errors.decode(errors="replace").strip()

    def _read_errors(self) -> None:
        while self._channel.recv_stderr_ready():
            self._errors = (self._errors + self._channel.recv_stderr(1 << 16))[-_ERROR_BYTES:]

"""The laptop's end of the pipe to the agent."""

import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from gpubench.agent import calls, codec, frames
from gpubench.agent.context import Context
from gpubench.agent.errors import HostError, Problem
from gpubench.agent.events import Emit
from gpubench.transport import bundle, interrupts
from gpubench.transport.channel import Channel
from gpubench.transport.pipe import Endpoint, Transport, transport_for

Request = TypeVar("Request")
Reply = TypeVar("Reply")

# A shared connection that is this slow is taken for frozen, which ssh itself cannot tell.
_SHARED_PATIENCE_S = 3.5
_CANCEL_PATIENCE_S = 5.0


class Session:
    """Starts the agent at once, and waits for it only at the first call. One call at a time."""

    def __init__(
        self, endpoint: Endpoint, python: str = "", transport: Transport | None = None
    ) -> None:
        self.endpoint = endpoint
        self._transport = transport or transport_for(endpoint)
        first = sys.executable if endpoint.transport == "local" else "python3"
        self._bundle = bundle.Bundle([first, python] if python else [first])
        self._ready = False
        self._closed = threading.Event()
        self._channel = self._open(self._bundle.start_script())
        threading.Thread(target=self._beat, daemon=True).start()

    def call(
        self, handler: Callable[[Context, Request], Reply], request: Request, emit: Emit
    ) -> Reply:
        """Runs `handler` on the host, passing its events to `emit`, and raises what it raises.

        Ctrl-C cancels the handler. KeyboardInterrupt is raised once that has answered, and the
        session can then still be used.
        """
        self._send(handler, request, answer=True)
        with interrupts.deferred() as interrupted:
            read = self._reader(interrupted)
            try:
                while "event" in (frame := frames.unpack(read))[0]:
                    if (event := codec.decode_event(*frame)) is not None:
                        emit(event)
            except BaseException:
                self.close()  # the rest of this answer would be taken for the next
                raise
            if interrupted():
                raise KeyboardInterrupt
        header, blobs = frame
        if "problem" in header:
            problem = codec.decode(Problem, header["problem"])
            raise problem._replace(where=self._on_host(problem.where)).error()
        reply: Reply = codec.decode(calls.signature(handler)[1], header["reply"], blobs)
        return reply

    def tell(self, handler: Callable[[Context, Request], None], request: Request) -> None:
        """Costs no round trip: the handler's events go to the next call, and its errors nowhere."""
        self._send(handler, request, answer=False)

    @property
    def closed(self) -> bool:
        return self._closed.is_set()

    def close(self) -> None:
        if not self.closed:
            self._closed.set()
            self._channel.close()
            self._transport.close()

    def _send(self, handler: Callable[..., object], request: object, answer: bool) -> None:
        if not self._ready:
            self._await_agent()
        blobs: list[bytes] = []
        header = {"call": calls.name_of(handler), "request": codec.encode(request, blobs)}
        self._channel.write(frames.pack(header | {"answer": answer}, blobs))

    def _on_host(self, where: str) -> str:
        return f"{self.endpoint.name}:{where}" if where.startswith("/") else where

    def _reader(self, interrupted: Callable[[], bool]) -> Callable[[int], bytes]:
        cancelled_at: float | None = None

        def tick() -> None:
            nonlocal cancelled_at
            if cancelled_at is None and interrupted():
                cancelled_at = time.monotonic()
                self._channel.write(frames.pack({"cancel": True}))
            if cancelled_at is not None and time.monotonic() - cancelled_at > _CANCEL_PATIENCE_S:
                raise KeyboardInterrupt

        return lambda size: self._channel.read(size, frames.SILENCE_S, tick)

    def _open(self, script: str) -> Channel:
        return Channel(self._transport, self.endpoint.name, script)

    def _await_agent(self) -> None:
        try:
            self._channel.begin(_SHARED_PATIENCE_S if self._transport.doubtful() else 12)
        except HostError as error:
            if not self._transport.doubtful():
                raise _no_shell(error) from None
            self._transport.reconnect()
            self._restart()
        status = self._channel.read_line(frames.SILENCE_S)
        if status == bundle.MISSING:
            status = self._install()
            if status == bundle.INSTALLED:
                self._restart()
                status = self._channel.read_line(frames.SILENCE_S)
        if status == bundle.NO_PYTHON:
            raise HostError(
                "the host has no Python 3.9 or newer",
                where=self.endpoint.name,
                fix="install one, or name one as `python` in hosts.yaml",
            )
        self._ready = True

    def _restart(self) -> None:
        self._channel.close()
        self._channel = self._open(self._bundle.start_script())
        self._channel.begin(frames.SILENCE_S)

    def _install(self) -> bytes:
        channel = self._open(self._bundle.install_script())
        try:
            channel.write(self._bundle.installer())
            channel.close_input()
            channel.begin(frames.SILENCE_S)
            return channel.read_line(3 * frames.SILENCE_S)
        except HostError as error:
            raise HostError(
                "the agent could not be installed",
                where=f"{self.endpoint.name}:~/.cache/gpubench",
                evidence=error.problem.evidence or error.problem.what,
                fix="make that folder writable, or set XDG_CACHE_HOME on the host",
            ) from None
        finally:
            channel.close()

    def _beat(self) -> None:
        while not self._closed.wait(frames.HEARTBEAT_S):
            self._channel.write(frames.HEARTBEAT)


def _no_shell(error: HostError) -> HostError:
    return HostError(
        "the login succeeded, but the shell ran no command",
        where=error.problem.where,
        evidence=error.problem.evidence or error.problem.what,
        fix="check that the shell's start-up files neither wait, read input nor exit",
    )

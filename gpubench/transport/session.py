"""The laptop's end of the pipe to the agent."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gpubench.contract import codec, frames
from gpubench.contract.calls import Call, Reply, Request
from gpubench.contract.errors import HostError, Problem
from gpubench.contract.events import Emit, unheard
from gpubench.transport import bundle, interrupts
from gpubench.transport.channel import Channel
from gpubench.transport.choice import transport_for
from gpubench.transport.pipe import Endpoint, Shared, Transport

_SHELL_PATIENCE_S = 20.0  # start-up files on a busy NFS home are slow
_CANCEL_PATIENCE_S = 5.0


class Session:
    """Starts the agent at once, and waits for it only at the first call. One call at a time."""

    def __init__(
        self,
        endpoint: Endpoint,
        python: str = "",
        transport: Transport | None = None,
        expect_job: bool = False,
        emit: Emit = unheard,
    ) -> None:
        """With `expect_job`, the host gets a supervisor ready meanwhile."""
        self.endpoint = endpoint
        self.emit = emit  # for what the host says during a login
        self._transport = transport or transport_for(endpoint)
        first = sys.executable if endpoint.transport == "local" else "python3"
        self._bundle = bundle.Bundle([first, python] if python else [first])
        self._shell_s = max(_SHELL_PATIENCE_S, self._transport.connect_s)
        self._ready = self._sent_ahead = False
        self._first_frames: list[bytes] = []  # those sent before the agent said that it is ready
        self._expected: tuple[Call[Any, Any], object] | None = None
        self._closed = threading.Event()
        self._start_script = self._bundle.start_script(expect_job)
        self._channel = self._open(self._start_script)
        threading.Thread(target=self._beat, daemon=True).start()

    def call(self, call: Call[Request, Reply], request: Request, emit: Emit) -> Reply:
        """Runs its handler on the host, passing the events to `emit`, and raises what it raises.

        Ctrl-C cancels the handler. KeyboardInterrupt is raised once that has answered, and the
        session can then still be used.
        """
        is_expected = self._expected == (call, request)
        if self._sent_ahead and not is_expected:
            self._receive(unheard)  # it came too early, and was turned down
        if not (self._sent_ahead and is_expected):
            self._send(call, request, answer=True)
        self._expected = None if is_expected else self._expected
        self._sent_ahead = self._expected is not None
        if self._expected:
            self._send(*self._expected, answer=True)
        header, blobs = self._receive(emit)
        if "problem" in header:
            problem = codec.decode(Problem, header["problem"])
            raise self._placed(problem).error()
        return codec.decode(call.reply, header["reply"], blobs)

    def expect(self, call: Call[Request, Any], request: Request) -> None:
        """Saves a coming call its round trip, by sending it behind each call until then.

        The handler must turn it down for as long as it comes too early.
        """
        self._expected = (call, request)

    def tell(self, call: Call[Request, None], request: Request) -> None:
        """Costs no round trip: the handler's events go to the next call, and its errors nowhere."""
        self._send(call, request, answer=False)

    @property
    def closed(self) -> bool:
        return self._closed.is_set()

    def close(self) -> None:
        if not self.closed:
            self._closed.set()
            self._channel.close()
            self._transport.close()

    def _send(self, call: Call[Any, Any], request: object, answer: bool) -> None:
        """The first requests travel while the agent loads. It reads none until it is ready."""
        blobs: list[bytes] = []
        header = {"call": call.handler, "request": codec.encode(request, blobs)}
        frame = frames.pack(header | {"answer": answer}, blobs)
        if not self._ready:
            if not self._first_frames:
                self._or_close(self._await_shell)
            self._first_frames.append(frame)
        self._channel.write(frame)

    def _receive(self, emit: Emit) -> tuple[dict[str, Any], list[bytes]]:
        if not self._ready:
            self._or_close(self._await_agent)
        with interrupts.deferred() as interrupted:
            read = self._reader(interrupted)
            try:
                while "event" in (frame := frames.unpack(read))[0]:
                    if (event := codec.decode_event(*frame)) is not None:
                        emit(event)
            except BaseException as error:
                self.close()  # the rest of this answer would be taken for the next
                if interrupted() and isinstance(error, HostError):  # Ctrl-C ended a proxy too
                    raise KeyboardInterrupt from None
                if isinstance(error, frames.StrayBytes):
                    raise _disturbed(self.endpoint, *error.args) from None
                raise
            if interrupted():
                raise KeyboardInterrupt
        return frame

    def _placed(self, problem: Problem) -> Problem:
        if not problem.where and problem.status == HostError.status:  # as for a failed write
            return problem._replace(where=self.endpoint.name)
        return problem.on_host(self.endpoint.name)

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
        return Channel(self._transport, self.endpoint.name, script, self.emit)

    def _or_close(self, step: Callable[[], None]) -> None:
        try:
            step()
        except BaseException:
            self.close()
            raise

    def _await_agent(self) -> None:
        outcomes = (frames.READY, bundle.NOT_STARTED)
        if self._channel.skip_to(outcomes, frames.SILENCE_S) != frames.READY:  # missing or damaged
            self._channel.close()  # a host may allow only one session at a time
            self._install()
            self._reopen()
            if self._channel.skip_to(outcomes, self._shell_s + frames.SILENCE_S) != frames.READY:
                raise self._no_python(self._channel)
            self._channel.write(b"".join(self._first_frames))
        self._ready, self._first_frames = True, []

    def _await_shell(self) -> None:
        shared = self._transport if isinstance(self._transport, Shared) else None
        if shared and (patience_s := shared.patience_s()):
            with suppress(HostError):
                self._channel.begin(patience_s)
                return
            shared.reconnect()
            self._reopen()
        started = time.monotonic()
        try:
            self._channel.begin(self._shell_s, self.emit)
        except HostError as error:
            raise _no_shell(error) from None
        if shared:
            shared.note_start(time.monotonic() - started)

    def _reopen(self) -> None:
        self._channel.close()
        self._channel = self._open(self._start_script)

    def _no_python(self, channel: Channel) -> HostError:
        return HostError(
            "the host has no Python 3.9 or newer",
            where=self.endpoint.name,
            evidence=channel.errors(),
            fix="install one, or name one as `python` in hosts.yaml",
        )

    def _install(self) -> None:
        channel = self._open(self._bundle.install_script())
        try:
            channel.write(self._bundle.installer())
            channel.close_input()
            channel.begin(self._shell_s)
            status = channel.skip_to([bundle.INSTALLED, bundle.NOT_STARTED], 3 * frames.SILENCE_S)
        except HostError as error:
            raise HostError(
                "the agent could not be installed",
                where=f"{self.endpoint.name}:~/.cache/gpubench",
                evidence=error.problem.evidence or error.problem.what,
                fix="give that folder space and make it writable, or set XDG_CACHE_HOME there",
            ) from None
        else:
            if status == bundle.NOT_STARTED:
                raise self._no_python(channel)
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
        fix="do what the host asks, if anything; check that it runs commands without a terminal, "
        "and that the shell's start-up files neither wait, read input nor exit",
    )


def _disturbed(endpoint: Endpoint, start: bytes) -> HostError:
    return HostError(
        "another program on the host writes into the connection",
        where=endpoint.name,
        evidence=f"its output begins {start.decode(errors='replace')!r}",
        fix="see what the shell's start-up files run in the background, and send that to /dev/null",
    )

"""One request on a connection of its own, which never blocks."""

import socket
import ssl
from collections.abc import Collection
from selectors import EVENT_READ, EVENT_WRITE
from time import perf_counter
from typing import Any, Callable, NamedTuple, Optional
from urllib.parse import urlsplit

from gpubench.agent.load.response import Broken, Completion
from gpubench.agent.secrets import Mask
from gpubench.contract.errors import HostError, Problem
from gpubench.contract.load import RequestOutcome, Sample
from gpubench.contract.site import host_and_port

_LONGEST_ERROR = 300


class HttpRequest(NamedTuple):
    path: str
    body: bytes
    # Given how this one ended, the next request of its conversation.
    then: Optional[Callable[["Exchange"], Optional["HttpRequest"]]] = None
    streamed: bool = True


class Client:
    """A server's address, resolved once, so that no lookup is timed."""

    def __init__(self, url: str, api_key: str = "", secrets: Collection[str] = ()) -> None:
        """`secrets` are the server's others, which its errors may quote as they may the key."""
        self.url, self.api_key = url, api_key
        self.ending: Callable[[], Optional[Problem]] = lambda: None  # why the server has gone
        self.mask = Mask({value: value for value in (api_key, *secrets)})
        self._parts = parts = urlsplit(url)
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        try:
            with socket.create_connection(host_and_port(url), timeout=10) as probe:
                self.family, self.address = probe.family, probe.getpeername()
        except OSError as error:
            raise HostError(
                f"nothing answers at {url}: {(error.strerror or str(error)).lower()}",
                fix="the address is as the host sees it; `gpubench ps` lists the servers there",
            ) from None

    def quote(self, text: str) -> str:
        """What the server said, fit to be stored. It is cut only after it has been masked."""
        text = text.encode(errors="replace").decode()
        return " ".join(self.mask.text(text).split())[:_LONGEST_ERROR]

    def encode(self, request: HttpRequest) -> bytes:
        head = [
            f"POST {self._parts.path}{request.path} HTTP/1.1",
            f"Host: {self._parts.netloc}",
            "Content-Type: application/json",
            f"Content-Length: {len(request.body)}",
            "Connection: close",
            *([f"Authorization: Bearer {self.api_key}"] if self.api_key else []),
        ]
        return "\r\n".join([*head, "\r\n"]).encode() + request.body

    def connect(self) -> socket.socket:
        connection = socket.socket(self.family)
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.connect_ex(self.address)  # a failure shows at the first write
        return connection

    def secure(self, connected: socket.socket) -> socket.socket:
        """It keeps its descriptor. The handshake happens within the first write."""
        if self._tls is None or isinstance(connected, ssl.SSLSocket):
            return connected
        name = self._parts.hostname
        return self._tls.wrap_socket(connected, server_hostname=name, do_handshake_on_connect=False)


class Exchange:
    def __init__(self, client: Client, request: HttpRequest, due: Optional[float] = None) -> None:
        """Its times count from when it was `due`, however long it had to wait after that."""
        self.completion, self.then = Completion(request.streamed), request.then
        self.outcome: Optional[RequestOutcome] = None
        self._client, self.path, self.error = client, request.path, ""
        self._unsent = memoryview(client.encode(request))
        self.sent = perf_counter()
        self.started = self.sent if due is None else due
        self.socket = client.connect()
        self.descriptor = self.socket.fileno()

    def begin(self) -> int:
        """Like `advance`. On loopback the connection is made already, so nothing need wait."""
        try:
            self.socket.getpeername()
        except OSError:
            return EVENT_WRITE
        return self.advance()

    def advance(self) -> int:
        """Does what the socket is ready for. Returns what to wait for next, or 0 at the end."""
        try:
            return self._send() if self._unsent else self._receive()
        except ssl.SSLWantReadError:
            return EVENT_READ
        except ssl.SSLWantWriteError:
            return EVENT_WRITE
        except BlockingIOError:
            return EVENT_WRITE if self._unsent else EVENT_READ
        except Broken as broken:
            return self.end("error", str(broken))
        except OSError as error:
            cause = (error.strerror or str(error)).lower()
            return self.end("cut_off" if self.completion.last else "error", cause)

    def end(self, outcome: RequestOutcome, error: str = "") -> int:
        self.outcome, self.error = outcome, error and self._client.quote(error)
        return 0

    def sample(self, origin: float, role_is_a_token: bool) -> Sample:
        assert self.outcome
        sample = Sample(self.outcome, self.error, round(self.started - origin, 6))
        if self.outcome != "completed":
            return sample
        times, usage = self.completion.times, self.completion.usage
        first, tokens = times[0] if times else None, _count(usage, "completion_tokens")
        if role_is_a_token and (tokens or 0) > len(times):  # a parser may have held text back
            first = min(filter(None, (self.completion.opened, first)), default=None)
        return sample._replace(
            ttft_ms=None if first is None else self._ms(first),
            latency_ms=self._ms(self.completion.last),
            input_tokens=_count(usage, "prompt_tokens"),
            output_tokens=tokens,
            cached_tokens=_count(usage.get("prompt_tokens_details"), "cached_tokens"),
            chunks=len(times),
            waited_ms=self._ms(self.sent),
        )

    def _ms(self, moment: float) -> float:
        return round((moment - self.started) * 1e3, 4)

    def _send(self) -> int:
        self.socket = self._client.secure(self.socket)
        try:
            self._unsent = self._unsent[self.socket.send(self._unsent) :]
        except (BrokenPipeError, ConnectionResetError):  # it may have said why it stopped reading
            self._unsent = self._unsent[:0]
        return EVENT_WRITE if self._unsent else EVENT_READ

    def _receive(self) -> int:
        data = self.socket.recv(1 << 16)
        now, completion = perf_counter(), self.completion
        if completion.feed(data, now) if data else completion.close(now):
            return self.end("completed")
        if data and not completion.ended:
            return EVENT_READ
        return self.end("cut_off", "the stream ended before the answer did")


def _count(parent: Any, key: str) -> Optional[int]:
    value = parent.get(key) if isinstance(parent, dict) else None
    return value if type(value) is int and 0 <= value < 1 << 40 else None

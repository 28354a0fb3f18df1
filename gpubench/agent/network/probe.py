"""Asks a server how it is. Requests go straight to it, whatever proxy the environment names."""

import http.client
import time
from typing import NamedTuple, Optional
from urllib.parse import urlsplit

DENIALS = (401, 403)  # for want of the right key
_MOST_BYTES = 8 << 20


class HttpReply(NamedTuple):
    status: int  # 0 if there was no HTTP answer
    body: str  # or why there was none
    seconds: float

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_denial(self) -> bool:
        return self.status in DENIALS

    def describe(self) -> str:
        return f"HTTP {self.status}" if self.status else self.body


def request(
    url: str, body: Optional[str] = None, timeout_s: float = 5.0, api_key: str = ""
) -> HttpReply:
    """A GET, or with `body` a POST of JSON. Never raises."""
    headers = {} if body is None else {"Content-Type": "application/json"}
    if api_key:
        headers["Authorization"] = f"Bearer {api_key}"
    return _reply("GET" if body is None else "POST", url, body, headers, timeout_s)


def preflight(url: str, timeout_s: float) -> HttpReply:
    """What a browser asks before a GET. The engines answer it without a key. Never raises."""
    headers = {"Origin": "http://localhost", "Access-Control-Request-Method": "GET"}
    return _reply("OPTIONS", url, None, headers, timeout_s)


def _reply(
    method: str, url: str, body: Optional[str], headers: dict[str, str], timeout_s: float
) -> HttpReply:
    started = time.monotonic()
    try:
        status, text = _exchange(method, url, body, headers, timeout_s)
    except OSError as error:
        status, text = 0, (error.strerror or str(error)).lower()
    except (ValueError, http.client.HTTPException) as error:
        status, text = 0, f"no HTTP answer ({type(error).__name__})"
    return HttpReply(status, text, time.monotonic() - started)


def is_well(answer: HttpReply) -> bool:
    """For a passive probe. A server that refuses us for want of a key is alive all the same."""
    return 200 <= answer.status < 500


def _exchange(
    method: str, url: str, body: Optional[str], headers: dict[str, str], timeout_s: float
) -> tuple[int, str]:
    parts = urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    connection = kind(parts.netloc, timeout=timeout_s)
    try:
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        connection.request(method, target, None if body is None else body.encode(), headers)
        with connection.getresponse() as response:
            return response.status, response.read(_MOST_BYTES).decode(errors="replace")
    finally:
        connection.close()

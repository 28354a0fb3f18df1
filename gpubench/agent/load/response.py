"""Reads a completion from its bytes, in whatever pieces they arrive."""

import json
from typing import Any, Optional

from gpubench.agent.load.reply import Reply
from gpubench.contract.load import TokenOdds

_LONGEST = 16 << 20
_decode_json = json.JSONDecoder().decode


class Broken(Exception):
    """The request failed, for the reason given."""


class Body:
    """Takes the head and the chunked coding off an HTTP/1 response."""

    def __init__(self) -> None:
        self.status = 0
        self.ended = False
        self._pending = b""
        self._chunked = False
        self._left: Optional[int] = None  # of this chunk, or of a body that states its length

    @property
    def ends_by_closing(self) -> bool:
        return bool(self.status) and self._left is None

    def feed(self, data: bytes) -> bytes:
        data, self._pending = self._pending + data, b""
        while self.status < 200:
            if not b"HTTP/".startswith(data[:5]):
                raise Broken("the answer is not HTTP")
            head, found, rest = data.partition(b"\r\n\r\n")
            if not found:
                self._pending = _bounded(data)
                return b""
            self._read_head(head)
            data = rest
        if self._chunked:
            return self._unchunk(data)
        if self._left is not None:
            self._left -= len(data)
            self.ended = self._left <= 0
        return data

    def _read_head(self, head: bytes) -> None:
        first, *lines = head.lower().split(b"\r\n")
        headers = dict(line.partition(b":")[::2] for line in lines)
        self._chunked = b"chunked" in headers.get(b"transfer-encoding", b"")
        length = b"0" if self._chunked else headers.get(b"content-length")
        try:
            self.status = int(first.split()[1])
            self._left = None if length is None else int(length)
        except (IndexError, ValueError):
            raise Broken("the answer is not HTTP") from None

    def _unchunk(self, data: bytes) -> bytes:
        pieces, at, left = [], 0, self._left or 0
        while at < len(data) and not self.ended:
            if not left:
                # From at + 2: past the line end that closes the chunk before, if it is there.
                end = data.find(b"\n", at + 2)
                if end < 0:
                    self._pending = _bounded(data[at:])
                    break
                try:
                    left = int(data[at:end].partition(b";")[0], 16)
                except ValueError:
                    left = -1
                if left < 0:
                    raise Broken("the answer's chunked coding is damaged")
                at, self.ended = end + 1, not left
            pieces.append(piece := data[at : at + left])
            at += len(piece)
            left -= len(piece)
        self._left = left
        return b"".join(pieces)


class Completion:
    """The server-sent events of /v1/completions or /v1/chat/completions."""

    def __init__(self, streamed: bool = True) -> None:
        """Unless it must be `streamed`, one JSON document will do as well."""
        self._streamed = streamed
        self.reply = Reply()
        self.opened = 0.0  # the time of a chat's opening chunk, which names the role
        self.last = 0.0  # of the last event
        self.usage: dict[str, Any] = {}
        self._said: list[float] = []  # the time of each chunk that said something
        self._blank: list[float] = []  # and of each whose text was empty
        self._body = Body()
        self._pending = b""
        self._stray = b""  # what is not an event: an error's message, or a whole answer
        self._room = 4096 if streamed else _LONGEST  # for that

    def feed(self, data: bytes, now: float) -> bool:
        """Whether the completion is whole now. Raises `Broken`."""
        *lines, rest = (self._pending + self._body.feed(data)).split(b"\n")
        self._pending = _bounded(rest)
        for line in lines:
            if self._line(line, now):
                return True
        return self._body.ended and self.close(now)

    def close(self, now: float) -> bool:
        """No more will come: whether it is whole, and not cut off. Raises `Broken`."""
        orderly = self._body.ended or self._body.ends_by_closing
        if self._pending.rstrip().endswith(b"[DONE]") and self._line(self._pending, now):
            return True
        stray = (self._stray + self._pending).decode(errors="replace")
        if self._body.status > 200:
            raise Broken(f"HTTP {self._body.status}: {_message(stray)}".rstrip(": "))
        if orderly and not self.last and stray.strip() and not stray.startswith("data:"):
            if self._streamed:
                raise Broken(f"the answer is not a stream: {_message(stray)}")
            self._event(stray, now)
            return bool(self.reply.finish_reason or self._said)
        return orderly and bool(self.reply.finish_reason) and not self._pending.strip()

    @property
    def times(self) -> list[float]:
        """Of each chunk with a token.

        A special token, or part of a character, has no text. Empty chunks beyond the number of
        tokens only kept the connection alive, and are taken to be the earliest.
        """
        tokens = self.usage.get("completion_tokens")
        surplus = len(self._said) + len(self._blank) - tokens if type(tokens) is int else 0
        return sorted(self._said + self._blank[max(0, surplus) :])

    @property
    def odds(self) -> tuple[TokenOdds, ...]:
        """None if any but the last token's are missing: two answers would be out of step."""
        tokens, odds = self.usage.get("completion_tokens"), self.reply.odds
        return () if type(tokens) is int and len(odds) < tokens - 1 else tuple(odds)

    @property
    def ended(self) -> bool:
        return self._body.ended

    @property
    def http_status(self) -> int:
        """0 until the answer's head has arrived."""
        return self._body.status

    def _line(self, line: bytes, now: float) -> bool:
        if line.startswith(b"data:") and self._body.status == 200:
            payload = line[5:].strip().decode(errors="replace")
            if payload == "[DONE]":
                if not (self.reply.finish_reason or self._said):
                    raise Broken("the stream ended without a token")
                return True
            if payload:
                self._event(payload, now)
        elif line.startswith(b"error:"):
            raise Broken(f"in the stream: {_message(line[6:].decode(errors='replace'))}")
        elif line.strip() and len(self._stray) < self._room and not line.startswith(b":"):
            self._stray += line
        return False

    def _event(self, payload: str, now: float) -> None:
        self.last = now
        try:
            event = _decode_json(payload)
            if event.get("error") or event.get("object") == "error":
                raise Broken(f"in the stream: {_message(payload)}")
            if usage := event.get("usage"):
                self.usage = {**usage}
            for choice in event.get("choices") or ():
                self._choice(choice, now)
        except (AttributeError, RecursionError, TypeError, ValueError):
            raise Broken(f"a chunk is not a completion's JSON: {payload}") from None

    def _choice(self, choice: dict[str, Any], now: float) -> None:
        delta, reason = choice.get("delta") or {}, choice.get("finish_reason")
        if self.reply.take(choice):
            self._said.append(now)
        elif delta.get("role") and not self.opened:
            self.opened = now
        elif not reason and "" in (choice.get("text"), delta.get("content")):
            self._blank.append(now)
        if reason in ("abort", "error"):
            raise Broken(f"the server ended the request with '{reason}'")
        if reason:
            self.reply.finish_reason = str(reason)


def _message(text: str) -> str:
    """Each engine nests an error's message in its own way."""
    try:
        value = json.loads(text)
    except (RecursionError, ValueError):
        value = text
    for key in ("error", "detail", "message"):
        if isinstance(value, dict):
            value = value.get(key, value)
    return str(value).strip()


def _bounded(pending: bytes) -> bytes:
    if len(pending) > _LONGEST:
        raise Broken(f"a line of the answer is longer than {_LONGEST >> 20} MiB")
    return pending

"""What a server said, put together from its chunks. How it was cut makes no difference."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Optional

from gpubench.contract.load import TokenOdds


@dataclass
class ToolCall:
    id: str
    name: str = ""
    arguments: str = ""

    def parsed(self) -> Optional[dict[str, Any]]:
        """None unless the arguments are a JSON object. Those of a tool without any may be empty."""
        try:
            value = json.loads(self.arguments or "{}")
        except (RecursionError, ValueError):
            return None
        return value if isinstance(value, dict) else None

    def __str__(self) -> str:
        parsed = self.parsed()
        text = self.arguments if parsed is None else json.dumps(parsed, ensure_ascii=False)
        return f"{self.name}({text})"


class Reply:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self.thoughts: list[str] = []
        self.calls: list[ToolCall] = []
        self.odds: list[TokenOdds] = []
        self.finish_reason = ""
        self._open: dict[object, ToolCall] = {}  # by the index that the server gave it

    def take(self, choice: dict[str, Any]) -> bool:
        """Whether the chunk said anything."""
        delta = choice.get("delta") or choice.get("message") or {}
        if text := choice.get("text") or delta.get("content"):
            self.texts.append(str(text))
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            self.thoughts.append(str(thought))
        pieces = delta.get("tool_calls") or ()
        for piece in pieces:
            self._add_to_call(piece)
        if logprobs := choice.get("logprobs"):
            with suppress(AttributeError, LookupError, TypeError, ValueError):
                self.odds += _odds(logprobs)
        return bool(text or thought or pieces)

    @property
    def content(self) -> str:
        return "".join(self.texts)

    @property
    def reasoning(self) -> str:
        return "".join(self.thoughts)

    @property
    def spoken(self) -> str:
        """Its text and its calls, without their ids, which are random."""
        return "".join([self.content, *map(str, self.calls)])

    def _add_to_call(self, piece: dict[str, Any]) -> None:
        """Some of SGLang's parsers give two calls one index, so a new id begins a call too."""
        index, given = piece.get("index"), str(piece.get("id") or "")
        function = piece.get("function") or {}
        name, arguments = str(function.get("name") or ""), function.get("arguments") or ""
        call = self._open.get(index)
        if call is None or (name and call.id and given not in ("", call.id)):
            call = self._open[index] = ToolCall(given)
            self.calls.append(call)
        if name != call.name:
            call.name += name
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _odds(logprobs: dict[str, Any]) -> list[TokenOdds]:
    """Chat lists objects, and plain completions have a list for each field."""
    if "content" in logprobs:
        rows = [
            (e["token"], e["logprob"], {t["token"]: t["logprob"] for t in e["top_logprobs"]})
            for e in logprobs["content"]
        ]
    else:
        rows = list(zip(logprobs["tokens"], logprobs["token_logprobs"], logprobs["top_logprobs"]))
    return [_token(str(token), own, top or {}) for token, own, top in rows]


def _token(token: str, own: Optional[float], top: dict[str, Optional[float]]) -> TokenOdds:
    """Rivals that do not list it as it is are left out: the engines key them by their text."""
    if own is None or math.isnan(own):  # JSON has no NaN, and most write null
        return TokenOdds(token, {}, nan=True)
    known = {t: round(p, 4) for t, p in top.items() if p is not None and math.isfinite(p)}
    return TokenOdds(token, known if top.get(token) == own and token in known else {})

"""What is wrong with one reply of a conversation."""

import json
import re
from collections.abc import ItemsView, Iterable, Iterator
from typing import Any, Optional

from gpubench.agent.load.reply import Reply, ToolCall
from gpubench.contract.conversations import FaultKind, Turn

Finding = tuple[FaultKind, str]

_LEAST_REPEATS = 4
_LONGEST_PERIOD = 400
# In characters. A reply that ended by itself may just have drawn a line.
_LEAST_LOOP, _LEAST_FINISHED_LOOP = 32, 256
# What a parser leaves in the text when a call's tokens are damaged.
_CALL_MARKUP = re.compile(r"</?tool_call>|<\W{1,2}tool.?calls?.|\[TOOL_CALLS\]")
_NO_CHARACTER = "\N{REPLACEMENT CHARACTER}"


def expected_values(turn: Turn) -> Iterator[str]:
    yield from turn.texts
    yield from (value for value in turn.arguments.values() if isinstance(value, str))


def find(
    reply: Reply, turn: Turn, tools: Any, told: str, values: Iterable[str]
) -> Optional[Finding]:
    """The most telling fault. `told` is what its session knows, and `values` are any session's.

    Free text may name another's value by chance, and any reply may use a mere word. So those
    count only in a reply that is wrong anyway.
    """
    if repeated := _loop(reply):
        return "loop", f"it repeats {repeated!r}"
    found = _malformed(reply, turn, tools) or _missing(reply, turn) or _garbled(reply, told)
    said = reply.reasoning + reply.spoken
    for value in values:
        telling = found or (turn.tool and any(map(str.isdigit, value)))
        if telling and _holds(said, value) and value not in told:
            return "foreign_value", f"{value!r} belongs to another session"
    return found


def _loop(reply: Reply) -> str:
    least = _LEAST_LOOP if reply.finish_reason == "length" else _LEAST_FINISHED_LOOP
    calls = [str(call) for call in reply.calls]
    for call in calls:
        if calls.count(call) >= _LEAST_REPEATS:
            return call
    for text in (reply.reasoning, reply.content, *(call.arguments for call in reply.calls)):
        for period in range(1, _LONGEST_PERIOD + 1):
            length = max(least, _LEAST_REPEATS * period)
            if length > len(text):
                break
            if text[-length:-period] == text[period - length :]:
                return text[-period:]
    return ""


def _malformed(reply: Reply, turn: Turn, tools: Any) -> Optional[Finding]:
    offered = {each["function"]["name"]: each["function"] for each in tools if "function" in each}
    for call in reply.calls:
        if flaw := _flaw(call, offered):
            return "malformed_call", f"{flaw}: {call}"
    if (turn.tool or turn.calls != "any") and not reply.calls:
        wanted = turn.tool or "a tool"
        return "malformed_call", f"no call of {wanted}, but the text {reply.content!r}"
    if offered and (markup := _CALL_MARKUP.search(reply.content)):
        return "malformed_call", f"the text holds part of one: {reply.content[markup.start() :]!r}"
    return None


def _flaw(call: ToolCall, offered: dict[str, Any]) -> str:
    if call.name not in offered:
        return "there is no such tool"
    if (arguments := call.parsed()) is None:
        return "its arguments are not a JSON object"
    required = (offered[call.name].get("parameters") or {}).get("required") or ()
    return next((f"it lacks {key!r}" for key in required if key not in arguments), "")


def _missing(reply: Reply, turn: Turn) -> Optional[Finding]:
    def is_right(call: ToolCall) -> bool:
        return call.name == turn.tool and _typed(turn.arguments) <= _typed(call.parsed() or {})

    if turn.tool and not any(map(is_right, reply.calls)):
        wanted = ToolCall("", turn.tool, json.dumps(turn.arguments))
        return "wrong_value", f"{reply.calls[0]} in place of {wanted}"
    if turn.calls == "one" and len(reply.calls) > 1:
        return "wrong_value", f"more than one call: {', '.join(map(str, reply.calls))}"
    for text in turn.texts:
        if not _holds(reply.spoken, text):
            return "wrong_value", f"{text!r} is not in {reply.spoken!r}"
    return None


def _typed(arguments: dict[str, Any]) -> ItemsView[str, tuple[bool, Any]]:
    """To Python, `true` equals 1."""
    return {key: (isinstance(value, bool), value) for key, value in arguments.items()}.items()


def _holds(text: str, value: str) -> bool:
    """A number must be whole: 170 and 17.5 do not hold 17."""
    before = r"(?<!\d)(?<!\d\.)" if value[:1].isdigit() else ""
    after = r"(?!\d|\.0*[1-9])" if value[-1:].isdigit() else ""
    return value in text and bool(re.search(before + re.escape(value) + after, text))


def _garbled(reply: Reply, told: str) -> Optional[Finding]:
    """The limit on tokens may cut a character in two, or leave no room for a word."""
    said, cut = reply.reasoning + reply.spoken, reply.finish_reason == "length"
    if not cut and not reply.spoken.strip():
        return "garbled", "it is empty"
    at = (said.rstrip(_NO_CHARACTER) if cut else said).find(_NO_CHARACTER)
    if at >= 0 and _NO_CHARACTER not in told:
        return "garbled", f"its bytes are not text: {said[max(0, at - 20) : at + 20]!r}"
    return None

"""What is wrong with one reply of a conversation."""

import json
from collections.abc import Collection, Iterator
from typing import Any, Optional

from gpubench.agent.load.reply import Reply, ToolCall
from gpubench.contract.conversations import FaultKind, Turn

Finding = tuple[FaultKind, str]

_LEAST_REPEATS = 4
_LONGEST_PERIOD = 400
# In characters. A reply that ended by itself may just have drawn a line.
_LEAST_LOOP, _LEAST_FINISHED_LOOP = 32, 256


def expected_values(turn: Turn) -> Iterator[str]:
    yield from turn.texts
    yield from (value for value in turn.arguments.values() if isinstance(value, str))


def find(reply: Reply, turn: Turn, tools: Any, foreign: Collection[str]) -> Optional[Finding]:
    """`foreign` are values that only other sessions were told. The most telling fault comes first.

    Free text may name such a value by chance, so there it counts only in place of the right one.
    """
    if repeated := _loop(reply):
        return "loop", f"it repeats {repeated!r}"
    found = _malformed(reply, turn, tools) or _missing(reply, turn)
    if found or turn.tool:
        said = reply.reasoning + reply.spoken
        if leaked := next((value for value in foreign if value in said), None):
            return "foreign_value", f"{leaked!r} belongs to another session"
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
    if turn.tool and not reply.calls:
        return "malformed_call", f"no call of {turn.tool}, but the text {reply.content!r}"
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
        return call.name == turn.tool and turn.arguments.items() <= (call.parsed() or {}).items()

    if turn.tool and not any(map(is_right, reply.calls)):
        wanted = ToolCall("", turn.tool, json.dumps(turn.arguments))
        return "wrong_value", f"{reply.calls[0]} in place of {wanted}"
    for text in turn.texts:
        if text not in reply.spoken:
            return "wrong_value", f"{text!r} is not in {reply.spoken!r}"
    return None

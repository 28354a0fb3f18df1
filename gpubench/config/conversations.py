"""A recorded or written conversation, as the turns that a session takes. Raises ValueError."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from gpubench.contract.conversations import Message, Turn

_ROLES = ("system", "developer", "user", "assistant", "tool")
_SHAREGPT_ROLES = {
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "assistant", "function_call"), "assistant"),
    **dict.fromkeys(("observation", "tool"), "tool"),
    "system": "system",
}


def from_sharegpt(entries: Any) -> list[Message]:
    """Long ones were split anywhere, so replies that come before any question are left out."""
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise ValueError("`conversations` must be a list of objects with `from` and `value`")
    messages: list[Message] = []
    for entry in entries:
        speaker, text = (
            entry.get("from", entry.get("role")),
            entry.get("value", entry.get("content")),
        )
        if not (role := _SHAREGPT_ROLES.get(str(speaker).lower())):
            raise ValueError(
                f"`from` must be human, gpt, system or observation, not {speaker!r:.40}"
            )
        if not isinstance(text, str):
            raise ValueError(f"`value` must be a string, not {text!r:.40}")
        if text and (role in ("system", "user") or _asks(messages)):
            messages.append({"role": role, "content": text, "expect": entry.get("expect")})
    return messages


def turns(messages: Sequence[Message]) -> Iterator[Turn]:
    """The server replies wherever the record has a reply, and between two messages of the user."""
    pending: list[Message] = []
    begun = False
    for message in messages:
        if (role := message["role"]) not in _ROLES:
            raise ValueError(f"`role` must be one of {', '.join(_ROLES)}, not {role!r:.40}")
        if misspelt := [key for key in message if key != "expect" and key.startswith("expect")]:
            raise ValueError(f"a message has `{misspelt[0]}`, where `expect` is meant")
        if role not in ("user", "tool") and message.get("expect") not in (None, ""):
            raise ValueError("`expect` belongs in the user's or tool's message before the reply")
        # A tool's result after a question answers a call that the record leaves out.
        asked_again = role in ("user", "tool") and _asks(pending)
        if asked_again or (role == "assistant" and _awaits_reply(pending)):
            yield _turn(pending)
            pending, begun = [], True
        if role != "assistant" or not begun:
            pending.append(message)
    if _awaits_reply(pending):
        yield _turn(pending)


def checked(turns: Sequence[Turn], tools: Sequence[Any]) -> tuple[Turn, ...]:
    """A reply must make a call if the reply to that call's result is expected to say something."""
    if not turns:
        raise ValueError("a conversation needs a message of the user")
    if not turns[0].say or turns[0].results:
        raise ValueError("a conversation cannot begin with a tool's result")
    offered = {each["function"]["name"] for each in tools if "function" in each}
    if unknown := [turn.tool for turn in turns if turn.tool and turn.tool not in offered]:
        raise ValueError(f"`expect` names {unknown[0]!r:.40}, which is not in its `tools`")
    leading = (
        turn._replace(calls="some") if not after.say and (after.texts or after.tool) else turn
        for turn, after in pairwise(turns)
    )
    return (*leading, turns[-1])


def as_sent(message: Message) -> Message:
    return {key: value for key, value in message.items() if key != "expect"}


def _asks(messages: Sequence[Message]) -> bool:
    return any(message["role"] == "user" for message in messages)


def _awaits_reply(messages: Sequence[Message]) -> bool:
    return any(message["role"] in ("user", "tool") for message in messages)


def _turn(messages: Sequence[Message]) -> Turn:
    turn = Turn(
        tuple(as_sent(each) for each in messages if each["role"] != "tool"),
        tuple(each.get("content") for each in messages if each["role"] == "tool"),
    )
    for expected in (each["expect"] for each in messages if each.get("expect") not in (None, "")):
        turn = _expecting(turn, expected)
    return turn


def _expecting(turn: Turn, expected: Any) -> Turn:
    match expected:
        case {"name": str(tool), **rest} if set(rest) <= {"arguments"}:
            if turn.tool:
                raise ValueError("one reply can be expected to make only one call")
            if isinstance(arguments := rest.get("arguments", {}), dict):
                return turn._replace(tool=tool, arguments=arguments)
        case _:
            texts = expected if isinstance(expected, list) else [expected]
            if all(type(text) in (str, int) for text in texts):
                return turn._replace(texts=(*turn.texts, *map(str, texts)))
    raise ValueError(
        '`expect` must be a string, a list of them, or a call like {"name": "f", "arguments": {}}'
    )

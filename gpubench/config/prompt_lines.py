"""One entry of a prompts file: ours, ShareGPT's, or a request of an OpenAI batch."""

import json
import math
from contextlib import suppress
from itertools import islice
from typing import Any

from gpubench.config import conversations
from gpubench.contract.conversations import Message
from gpubench.contract.load import Prompt

# The last is what vLLM's custom datasets use.
_LENGTH_KEYS = ("output_len", "max_tokens", "max_completion_tokens", "output_tokens")
# Those of OpenAI's requests, and what the engines add. A data set's other columns are not sent.
_REQUEST_KEYS = {
    *("tools", "tool_choice", "parallel_tool_calls", "response_format", "reasoning_effort"),
    *("temperature", "top_p", "seed", "stop", "frequency_penalty", "presence_penalty"),
    *("logit_bias", "logprobs", "top_logprobs", "top_k", "min_p", "repetition_penalty"),
    *("min_tokens", "ignore_eos", "stop_token_ids", "skip_special_tokens", "separate_reasoning"),
    *("chat_template_kwargs", "add_generation_prompt", "continue_final_message"),
    *("regex", "ebnf", "json_schema", "grammar", "structured_outputs", "lora_path", "cache_salt"),
}
_NUMBER_KEYS = {
    *("temperature", "top_p", "top_k", "min_p", "seed", "min_tokens", "top_logprobs"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty"),
}
# The figures need one answer, streamed, from the model that is being measured.
_DECIDED_BY_THE_LOAD = {"model", "stream", "stream_options", "n", "best_of"}
_READ_HERE = {"prompt", "messages", "conversations", "conversation", "extra_body", *_LENGTH_KEYS}
_LABELS = {"id", "custom_id"}


def parse(value: Any, most_turns: int | None) -> Prompt | None:
    """With `most_turns`, as a conversation; 0 sets no limit. Raises ValueError.

    None for an entry of ShareGPT's in which the user says nothing, as many of its own are.
    """
    entry = _flattened(value)
    text, messages = entry.get("prompt"), entry.get("messages")
    recorded = entry.get("conversations", entry.get("conversation"))
    if from_sharegpt := recorded is not None and text is None and messages is None:
        opening = [{"from": "system", "value": entry.pop("system")}] if "system" in entry else []
        messages = conversations.from_sharegpt(opening) + conversations.from_sharegpt(recorded)
        if not any(conversations.turns(messages)):
            return None
    _validate(entry, text, messages)
    fields = _request_fields(entry)
    rest = {key: item for key, item in entry.items() if key not in {*_READ_HERE, *fields}}
    prompt = Prompt(output_len=_length(entry), fields=fields)
    if most_turns is not None:
        listed = messages or [{"role": "user", "content": text, "expect": rest.pop("expect", None)}]
        if "expect" in rest:
            raise ValueError("`expect` belongs in the message whose reply it is about")
        taken = tuple(islice(conversations.turns(listed), most_turns or None))
        turns = conversations.checked(taken, fields.get("tools", ()))
        return prompt._replace(messages=turns[0].say, turns=turns, line=rest)
    prompt = prompt._replace(line={key: rest[key] for key in rest if key not in _LABELS})
    if from_sharegpt:
        return prompt._replace(messages=next(conversations.turns(messages or ())).say)
    return prompt._replace(
        text=text or "", messages=tuple(map(conversations.as_sent, messages or ()))
    )


def _flattened(value: Any) -> dict[str, Any]:
    entry = {"prompt": value} if isinstance(value, str) else value
    if not isinstance(entry, dict):
        raise ValueError("a line must be an object or a string")
    if isinstance(body := entry.get("body"), dict) and "prompt" not in entry:  # a batch's
        given = {key: item for key, item in body.items() if key in _READ_HERE}
        rest = {key: item for key, item in body.items() if key not in _READ_HERE}
        extra = {**rest, **_object(body, "extra_body")}
        entry = {"custom_id": entry.get("custom_id"), **given, **rest, "extra_body": extra}
    return {key: item for key, item in entry.items() if not _is_absent(item)}


def _is_absent(value: Any) -> bool:
    """pandas writes NaN into the columns that a row lacks."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def _validate(entry: dict[str, Any], text: Any, messages: Any) -> None:
    if (text is None) == (messages is None):
        keys = ", ".join(map(repr, islice(entry, 8))) or "no value"
        raise ValueError(f"a line needs either `prompt` or `messages`, and this has {keys}")
    if messages is None:
        if not isinstance(text, str) or not text:
            raise ValueError("`prompt` must be a string that is not empty")
        return
    listed: list[Message] = messages if isinstance(messages, list) else []
    if not listed or not all(isinstance(each, dict) and "role" in each for each in listed):
        raise ValueError("`messages` must be a list of objects with `role` and `content`")


def _request_fields(entry: dict[str, Any]) -> dict[str, Any]:
    fields = {key: item for key, item in entry.items() if key in _REQUEST_KEYS and item != ""}
    fields |= _object(entry, "extra_body")
    for key in _NUMBER_KEYS.intersection(fields):
        fields[key] = _number(key, fields[key])
    if "tools" in fields:
        fields["tools"] = _tools(fields["tools"])
    barred = _DECIDED_BY_THE_LOAD | _READ_HERE
    return {key: item for key, item in fields.items() if key not in barred and item != []}


def _object(entry: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(found := entry.get(key) or {}, dict):
        raise ValueError(f"`{key}` must be an object")
    return found


def _number(key: str, given: Any) -> Any:
    """Tables that are exported as JSON put quotes around it, and an engine may then ignore it."""
    with suppress(ValueError, OverflowError):
        value = json.loads(given) if isinstance(given, str) else given
        if value is None or (type(value) in (int, float) and math.isfinite(value)):
            return value
    raise ValueError(f"`{key}` must be a number, not {given!r:.40}")


def _tools(given: Any) -> list[Any]:
    """Data sets keep them as JSON in a string, and without the object around each function."""
    try:
        listed = json.loads(given) if isinstance(given, str) else given
        bare = [(tool, "name" in tool and "function" not in tool) for tool in listed]
        tools = [{"type": "function", "function": t} if is_bare else t for t, is_bare in bare]
        if all(t.get("type", "function") != "function" or t["function"]["name"] for t in tools):
            return tools
    except (AttributeError, LookupError, TypeError, ValueError):
        pass
    raise ValueError(
        '`tools` must be a list, as in [{"type": "function", "function": {"name": …}}]'
    )


def _length(entry: dict[str, Any]) -> int | None:
    """Tables that are exported as JSON turn 64 into 64.0 or "64"."""
    key = next((key for key in _LENGTH_KEYS if entry.get(key) not in (None, "")), None)
    if key is None:
        return None
    digits = str(entry[key]).strip().removesuffix(".0")
    if not (digits.isascii() and digits.isdigit() and 0 < int(digits) < 1 << 31):
        raise ValueError(f"`{key}` must be a whole number above 0, not {entry[key]!r:.40}")
    return int(digits)

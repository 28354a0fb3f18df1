"""A recipe's `args` and `env`, whose text reaches the program as it was written."""

import json
import re

from gpubench.config.node import IDENTIFIER, Node
from gpubench.contract.recipe import Value

_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_FLAG = re.compile(r"--?[A-Za-z][^\s=]*(?:=|$)")  # unlike -1


def arguments(node: Node) -> list[Value]:
    if isinstance(node.value, list):
        return [_value(item) for item in node.value]
    words = []
    for key, item in node.mapping().items():
        words += _words(_flag(key, item), item)
    return list(map(_value, words))


def with_flag(words: list[Node], key: str, setting: Node) -> list[Node]:
    """`args` as a list of words, with `key: setting` in place of each use of that flag."""
    flag = _flag(key, setting)
    end = next((n for n, word in enumerate(words) if word.value == "--"), len(words))
    starts = [n for n, word in enumerate(words[:end]) if _FLAG.match(_plain(word))]
    changed, place = list(words), end
    for start, stop in reversed(list(zip(starts, [*starts[1:], end], strict=False))):
        given, equals, _ = _plain(words[start]).partition("=")
        if not names(key, given):
            continue
        values = 0 if equals else stop - start - 1
        # Only the program knows whether a word is a flag's value or an argument of its own.
        if values > (0 if _switch(setting) else 1):
            raise setting.error(
                f"cannot tell which of the words after {given} belong to it",
                f"write {given}=VALUE in the recipe, put other words first, or use a mapping",
            )
        del changed[start : start + 1 + values]
        flag, place = given, start
    return [*changed[:place], *_words(flag, setting), *changed[place:]]


def names(key: str, flag: str) -> bool:
    """A key without dashes names a flag with any number of them: `ngl` names `-ngl`."""
    key, flag = key.replace("_", "-"), flag.replace("_", "-")
    if key.startswith("-") and not flag.startswith("-"):
        return key == _dashed(flag)
    return key in (flag, flag.lstrip("-"))


def _dashed(key: str) -> str:
    return key if key.startswith("-") else f"-{key}" if len(key) == 1 else f"--{key}"


def _flag(key: str, item: Node) -> str:
    if not re.fullmatch(r"[^\s=]+", key):
        raise item.error("is not a flag's name", "write `name: value`")
    return _dashed(key)


def _words(flag: str, item: Node) -> list[Node]:
    if _switch(item) == "false" or not item.sequence():
        return []
    return [item._replace(value=flag), *([] if _switch(item) else item.sequence())]


def _switch(item: Node) -> str:
    text = "" if item.quoted else _plain(item).lower()
    return text if text in ("true", "false") else ""


def _plain(node: Node) -> str:
    return node.value if isinstance(node.value, str) else ""


def variables(node: Node) -> dict[str, Value]:
    return {name: _value(item) for name, item in node.variables().items() if item.value is not None}


def json_text(node: Node) -> str:
    """Text stays as it is. JSON that was written without quotes has been read as YAML."""
    return node.value if isinstance(node.value, str) else _as_json(node)


def _value(node: Node) -> Value:
    if isinstance(node.value, dict) and any(re.match(r"from.?env", key) for key in node.value):
        source = node.fields("from_env")["from_env"]
        if not IDENTIFIER.fullmatch(source.text()):
            raise source.error("must be the name of a variable, without a $")
        return Value(source.text(), secret=True)
    return Value(node.text() if node.value is None else json_text(node))


def _as_json(node: Node) -> str:
    if isinstance(node.value, dict):
        if "from_env" in node.value:
            raise node.error("is a secret inside JSON", "put the whole value in one variable")
        pairs = (f"{json.dumps(key)}: {_as_json(item)}" for key, item in node.value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(node.value, list):
        return f"[{', '.join(map(_as_json, node.value))}]"
    if node.value is not None and not node.quoted and _JSON_SCALAR.fullmatch(node.value):
        return node.value
    return json.dumps(node.value, ensure_ascii=False)

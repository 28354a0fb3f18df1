"""Compile-time parameters as users write them: in `-D`, `--param` and a target's `tune`."""

import re

from gpubench.config.node import IDENTIFIER, Node

# nvcc hands its definitions to a shell, in double quotes.
_UNSAFE = re.compile(r"[$`\\\x00-\x1f\x7f]")
# A comma within quotes or brackets is part of a value, as in Shape<64,32>.
_TOKEN = re.compile(r'"[^"]*"|<<|>>?|.', re.DOTALL)
_DEPTH = {"(": 1, "[": 1, "{": 1, "<": 1, ")": -1, "]": -1, "}": -1, ">": -1, ">>": -2}


def value(text: str) -> str:
    if _UNSAFE.search(text) or text.count('"') % 2:
        raise ValueError("one line without $, ` or \\, whose double quotes are paired")
    return text.strip()


def assignment(text: str) -> tuple[str, str]:
    name, equals, rest = text.partition("=")
    if not (equals and IDENTIFIER.fullmatch(name)):
        raise ValueError("NAME=VALUE, with a name of letters, digits and _")
    return name, rest


def definition(text: str) -> tuple[str, str]:
    """A name alone is 1, as for any compiler."""
    name, rest = assignment(text if "=" in text else f"{text}=1")
    return name, value(rest)


def choices(text: str) -> tuple[str, tuple[str, ...]]:
    name, rest = assignment(text)
    pieces, depth = [""], 0
    for token in _TOKEN.findall(value(rest)):
        depth = max(0, depth + _DEPTH.get(token, 0))
        if token == "," and not depth:
            pieces.append("")
        else:
            pieces[-1] += token
    values = tuple(dict.fromkeys(piece.strip() for piece in pieces))
    if depth or "" in values:
        raise ValueError("a name and its values, such as TILE=16,32,64")
    return name, values


def named(node: Node) -> dict[str, Node]:
    for name, each in node.mapping().items():
        if not IDENTIFIER.fullmatch(name):
            raise each.error("is not a macro's name", "use letters, digits and _")
    return node.mapping()


def space(node: Node) -> dict[str, tuple[str, ...]]:
    """A target's `tune`."""
    found = {}
    for name, each in named(node).items():
        found[name] = tuple(dict.fromkeys(item.parsed(value) for item in each.sequence()))
        if not found[name]:
            raise each.error("has no values", f"list them, as in {name}: [16, 32]")
    return found

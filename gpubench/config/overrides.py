"""Changes to a recipe before it is read: its variants, `--set` and `--vary`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpubench.config import arguments, document
from gpubench.config.node import Node, suggestion
from gpubench.contract.errors import BadInput

# Their values are for another program: text, even where it looks like YAML.
_VERBATIM = ("args", "env", "ready", "fatal")
_SECRET = re.compile(r"\s*\{\s*from.?env\b.*\}\s*")  # if misspelt, to be refused and not sent
_PROGRAMS = ("command", "script")


class Override(NamedTuple):
    option: str  # that gave it, for errors to name
    text: str  # KEY=VALUE

    @property
    def where(self) -> str:
        return f"{self.option} {self.text.partition('=')[0]}"


def layers(top: Node, variant: str, keys: Sequence[str]) -> list[Node]:
    """A file's own keys, and then those of that variant, if one is named."""
    named = top.fields(*keys, "variants")["variants"].mapping()
    for node in named.values():
        node.fields(*keys)
    if variant and variant not in named:
        fix = "give each its own --variant" if "," in variant else suggestion(variant, named)
        raise BadInput(f"the recipe has no variant {variant}", where=top.where, fix=fix)
    own = top._replace(value={k: node for k, node in top.mapping().items() if k != "variants"})
    return [own, *([named[variant]] if variant else [])]


def merged(base: Node, change: Node) -> Node:
    """`args`, `env` and `ready` change key by key. Any other value is replaced whole."""
    values = dict(base.mapping())
    if any(node.value for key, node in change.mapping().items() if key in _PROGRAMS):
        values = {key: node for key, node in values.items() if key not in _PROGRAMS}
    for key, node in change.mapping().items():
        old = values.get(key)
        if old and isinstance(old.value, dict) and isinstance(node.value, dict):
            flags = old.value if key == "args" else ()
            new = {
                next((flag for flag in flags if arguments.names(name, flag)), name): item
                for name, item in node.value.items()
            }
            node = old._replace(value=old.value | new)
        elif old and key == "args" and isinstance(old.value, list) and isinstance(node.value, dict):
            words = old.value
            for flag, setting in node.value.items():
                words = arguments.with_flag(words, flag, setting)
            node = old._replace(value=words)
        values[key] = node
    return base._replace(value=values)


def parse(override: Override, where: str = "") -> Node:
    """As a recipe with only that key. All after the first dot is one name: a flag may have dots."""
    path, equals, text = override.text.partition("=")
    key, dot, inner = path.partition(".")
    if not (equals and key) or (dot and not inner):
        what = f"{override.option} needs KEY=VALUE, not {override.text!r}"
        raise BadInput(what, fix="such as args.tp-size=4")
    where = where or override.where
    value = Node(where, path, None if text == "null" else text)
    structured = text[:1] in ("[", "{") and not (key in _VERBATIM and (inner or key == "fatal"))
    if structured or _SECRET.fullmatch(text):
        value = _relabelled(document.parse(text, where), where, path)
    if inner:
        value = Node(where, key, {inner: value})
    return Node(where, "", {key: value})


def _relabelled(node: Node, where: str, name: str) -> Node:
    value = node.value
    if isinstance(value, list):
        value = [_relabelled(item, where, name) for item in value]
    elif isinstance(value, dict):
        value = {key: _relabelled(item, where, f"{name}.{key}") for key, item in value.items()}
    return node._replace(where=where, name=name, value=value)

"""A value in a YAML file. Whoever asks for it names its type, so `010` stays `010` as text."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple, TypeVar

from gpubench.contract.errors import BadInput

T = TypeVar("T")
Choice = TypeVar("Choice", bound=str)

IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")  # an environment variable or a macro
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def suggestion(word: str, known: Iterable[str]) -> str:
    """What to say after an unknown name."""
    import difflib

    names = list(known)
    if close := difflib.get_close_matches(word.lower(), names, n=1, cutoff=0.55):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(names)}" if names else ""


class Node(NamedTuple):
    where: str  # file:line
    name: str  # the keys that lead here
    value: "str | list[Node] | dict[str, Node] | None"
    quoted: bool = False

    def error(self, complaint: str, fix: str = "") -> BadInput:
        return BadInput(f"{self.name or 'the file'} {complaint}", where=self.where, fix=fix)

    def text(self) -> str:
        if isinstance(self.value, str):
            return self.value
        if self.value is None:
            raise self.error("has no value")
        raise self.error("must be text", "put quotes around text that holds `: `, [ or {")

    def line(self) -> str:
        """Text such as a name or a path."""
        text = self.text()
        if not text.strip() or "\n" in text:
            raise self.error("must be one line of text")
        return text

    def parsed(self, parse: Callable[[str], T]) -> T:
        """`parse` raises ValueError with what the text should have been."""
        try:
            return parse(self.text())
        except ValueError as error:
            raise self.error(f"must be {error}, not {self.text()!r}") from None

    def boolean(self) -> bool:
        if self.text().lower() not in _BOOLEANS:
            raise self.error(f"must be true or false, not {self.text()!r}")
        return _BOOLEANS[self.text().lower()]

    def integer(self, lowest: int, highest: int) -> int:
        text = self.text().strip()
        if not (re.fullmatch(r"-?[0-9]{1,18}", text) and lowest <= int(text) <= highest):
            raise self.error(f"must be a whole number from {lowest} to {highest}, not {text!r}")
        return int(text)

    def choice(self, choices: Collection[Choice]) -> Choice:
        for choice in choices:
            if choice == self.text():
                return choice
        raise self.error(f"cannot be {self.text()!r}", suggestion(self.text(), choices))

    def pattern(self) -> str:
        try:
            return re.compile(self.text()).pattern
        except re.error as error:
            raise self.error(f"is not a regular expression: {error}") from None

    def sequence(self) -> list["Node"]:
        """A single value counts as a list of one."""
        if self.value is None:
            return []
        return self.value if isinstance(self.value, list) else [self]

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.sequence())

    def mapping(self) -> dict[str, "Node"]:
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            raise self.error(
                "must be a mapping", "write `key: value`, with a space after the colon"
            )
        return self.value

    def fields(self, *known: str) -> "Fields":
        """A mapping with these keys only. Those that start with `x-` are free, to hold anchors."""
        for key, node in self.mapping().items():
            if key not in known and not key.startswith("x-"):
                raise BadInput(
                    f"unknown key {key}" + (f" in {self.name}" if self.name else ""),
                    where=node.where,
                    fix=suggestion(key, known),
                )
        return Fields(self)

    def variables(self) -> dict[str, "Node"]:
        """A mapping whose keys are the names of environment variables."""
        for key, node in self.mapping().items():
            if not IDENTIFIER.fullmatch(key):
                raise node.error("is not a name that an environment variable can have")
        return self.mapping()


class Fields:
    """A mapping's values. A key without a value counts as absent."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._values = {k: v for k, v in node.mapping().items() if v.value is not None}

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def __getitem__(self, key: str) -> Node:
        """For an absent key, a node without a value."""
        name = f"{self._node.name}.{key}".lstrip(".")
        return self._values.get(key) or Node(self._node.where, name, None)

    def get(self, key: str, read: Callable[[Node], T], default: T) -> T:
        return read(self[key]) if key in self else default

"""What a drawing is made of, besides lines and tables. Each medium sets them in its own way."""

from typing import NamedTuple

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


class Heading(NamedTuple):
    text: str


class Fact(NamedTuple):
    """One of several labelled lines, such as the host that a run used."""

    label: str
    text: str


class Code(NamedTuple):
    """A script, a listing or a whole document, whose lines stay as they are however long."""

    text: str


class Diff(NamedTuple):
    text: str

    def lines(self) -> list[tuple[str, str]]:
        """Each with its style."""
        lines = self.text.replace("\r\n", "\n").removesuffix("\n").split("\n")
        return [(line, _DIFF_STYLES.get(line[:1], "")) for line in lines]

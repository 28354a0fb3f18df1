"""What a drawing is made of, besides lines and tables. Each medium sets them in its own way."""

from typing import NamedTuple


class Heading(NamedTuple):
    text: str


class Fact(NamedTuple):
    """One of several labelled lines, such as the host that a run used."""

    label: str
    text: str

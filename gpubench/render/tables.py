"""A table's content, which the terminal, Markdown and the HTML report all set."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

PIPE_WIDTH = 100  # of a table in a pipe or a file, unless COLUMNS is set
LONGEST_LINE = 999  # of anything there, but code

# A cell is text, or text and a style.
Cell = str | tuple[str, str]

_STYLES = {
    "passed": "green",
    "ok": "green",
    "failed": "bold red",
    "problem": "bold red",
    "skipped": "yellow",
    "warning": "yellow",
    "stopped": "yellow",
    "interrupted": "yellow",
}


class Column(NamedTuple):
    heading: str
    numeric: bool
    whole: bool = False  # its cells are for copying, and are never wrapped


class Table(NamedTuple):
    columns: tuple[Column, ...]
    rows: tuple[tuple[tuple[str, str], ...], ...]  # of text and style

    def only(self, chosen: Sequence[int]) -> "Table":
        rows = tuple(tuple(row[at] for at in chosen) for row in self.rows)
        return Table(tuple(self.columns[at] for at in chosen), rows)


def status_cell(status: str) -> Cell:
    return status, _STYLES.get(status, "")


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Table:
    """A heading that starts with `>` is for numbers, and one with `=` for paths and commands.

    Columns with nothing in them are left out.
    """
    columns = (
        Column(re.sub("^[>=]", "", h), h.startswith(">"), h.startswith("=")) for h in headings
    )
    cells = tuple(tuple((c, "") if isinstance(c, str) else c for c in row) for row in rows)
    used = [at for at in range(len(headings)) if any(row[at][0] for row in cells)]
    return Table(tuple(columns), cells).only(used)


def once(names: Sequence[str]) -> list[str]:
    """For a first column that names groups of rows: each name in its first row only."""
    return [name if name != last else "" for last, name in zip(["", *names], names, strict=False)]

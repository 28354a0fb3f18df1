"""A table's content, which the terminal, Markdown and the HTML report all set."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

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


class Table(NamedTuple):
    columns: tuple[Column, ...]
    rows: tuple[tuple[tuple[str, str], ...], ...]  # of text and style


def status_cell(status: str) -> Cell:
    return status, _STYLES.get(status, "")


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Table:
    """A heading that starts with `>` is for numbers. Columns with nothing in them are left out."""
    cells = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
    used = [at for at in range(len(headings)) if any(row[at][0] for row in cells)]
    return Table(
        tuple(Column(headings[at].removeprefix(">"), headings[at].startswith(">")) for at in used),
        tuple(tuple(row[at] for at in used) for row in cells),
    )

"""The one look of every table."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from gpubench.render.terminal import printable

if TYPE_CHECKING:
    from rich.table import Table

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


def status_cell(status: str) -> Cell:
    return status, _STYLES.get(status, "")


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> "Table":
    """A heading that starts with `>` is for numbers. Columns with nothing in them are left out."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    cells = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
    used = [at for at in range(len(headings)) if any(row[at][0] for row in cells)]
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in (headings[at] for at in used):
        # Folding keeps every digit on a narrow terminal; an ellipsis would not.
        justify: Literal["left", "right"] = "right" if heading.startswith(">") else "left"
        drawn.add_column(
            Text(printable(heading.removeprefix(">"))), justify=justify, overflow="fold"
        )
    for row in cells:
        drawn.add_row(*(Text(printable(row[at][0]), row[at][1]) for at in used))
    return drawn

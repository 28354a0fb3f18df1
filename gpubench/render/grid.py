"""Sets a table for a terminal of a given width. Importing this imports rich."""

import re
from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Table as Grid
from rich.text import Text

from gpubench.render.tables import Table

_GAP = 2
_HEADER_LINES = 2
_NARROWEST = 8  # to which words are broken before any number is
_INDENT = "  "


def lines(table: Table, console: Console) -> Iterator[str]:
    if _width(table) > console.width and _is_grouped(table):
        rest = Table(table.columns[1:], tuple(row[1:] for row in table.rows))
        if _width(rest) + len(_INDENT) <= console.width:
            return _under_their_groups(table, _draw(rest, console))
    return _draw(table, console)


def _is_grouped(table: Table) -> bool:
    """Whether the first column names groups of rows, as a case does its variants."""
    return len(table.columns) > 1 and not all(row[0][0] for row in table.rows)


def _under_their_groups(table: Table, drawn: Iterator[str]) -> Iterator[str]:
    yield from (_INDENT + next(drawn) for _ in range(_HEADER_LINES))
    for (group, _), *cells in table.rows:
        yield from [group] if group else []
        height = 1 + max(text.count("\n") for text, _ in cells)
        yield from (_INDENT + next(drawn) for _ in range(height))


def _draw(table: Table, console: Console) -> Iterator[str]:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for (heading, numeric), width in zip(table.columns, _fit(table, console.width), strict=True):
        # Folding keeps every digit on a narrow terminal; an ellipsis would not.
        justify: JustifyMethod = "right" if numeric else "left"
        grid.add_column(Text(heading), justify=justify, overflow="fold", width=width)
    for row in table.rows:
        grid.add_row(*(Text(text, style) for text, style in row))
    with console.capture() as drawn:
        console.print(grid)
    return (line.rstrip(" ") for line in drawn.get().removesuffix("\n").split("\n"))


def _fit(table: Table, room: int) -> list[int]:
    """Wraps between words wherever it can before it breaks one: an id must stay fit to copy."""
    widths, words = _widest(table, "\n"), _widest(table, "[ \n]")
    at = range(len(widths))
    for _ in range(_width(table) - room):
        loose = [n for n in at if widths[n] > words[n]]
        text = [n for n in at if not table.columns[n].numeric and widths[n] > _NARROWEST]
        chosen = max(loose or text or at, key=widths.__getitem__)
        widths[chosen] = max(1, widths[chosen] - 1)
    return widths


def _width(table: Table) -> int:
    return sum(_widest(table, "\n")) + _GAP * (len(table.columns) - 1)


def _widest(table: Table, breaks: str) -> list[int]:
    """Of each column, the longest piece of text between `breaks`."""
    return [
        max(
            cell_len(piece)
            for text in (column.heading, *(row[at][0] for row in table.rows))
            for piece in re.split(breaks, text.expandtabs())
        )
        for at, column in enumerate(table.columns)
    ]

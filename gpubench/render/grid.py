"""Sets a table for a terminal of a given width. Importing this imports rich."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from gpubench.render.tables import Table

_GAP = 2
_HEADER_LINES = 2
_NARROWEST = 8  # to which words are broken before any number is
_INDENT = "  "

_Lines = list[tuple[str, int]]  # of a cell, each in its style and with the columns that it takes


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
    """Without rich's own table, which takes a millisecond for each row."""
    widths = _fit(table, console.width)
    rule = "-" if console.options.ascii_only else "─"

    def wrap(row: Iterable[tuple[str, str]]) -> list[_Lines]:
        return [_wrapped(*cell, width, console) for cell, width in zip(row, widths, strict=True)]

    def side_by_side(cells: Iterable[_Lines]) -> Iterator[str]:
        for pieces in zip_longest(*cells, fillvalue=("", 0)):
            padded = (
                " " * (width - used) + text if column.numeric else text + " " * (width - used)
                for (text, used), column, width in zip(pieces, table.columns, widths, strict=True)
            )
            yield (" " * _GAP).join(padded).rstrip(" ")

    headings = wrap((column.heading, "bold") for column in table.columns)
    yield from reversed(list(side_by_side(each[::-1] for each in headings)))  # they end on the rule
    yield rule * (sum(widths) + _GAP * (len(widths) - 1))
    for row in table.rows:
        yield from side_by_side(wrap(row))


def _wrapped(text: str, style: str, width: int, console: Console) -> _Lines:
    if text.isprintable() and cell_len(text) <= width:
        pieces = [text]
    else:  # folding keeps every digit on a narrow terminal; an ellipsis would not
        pieces = [line.plain.rstrip() for line in Text(text).wrap(console, width, overflow="fold")]
    return [(_styled(piece, style, console), cell_len(piece)) for piece in pieces]


def _styled(text: str, style: str, console: Console) -> str:
    if not (style and console.color_system):
        return text
    with console.capture() as drawn:
        console.out(text, style=style, end="")
    return drawn.get()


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
    texts = (
        "\n".join({column.heading, *(row[at][0] for row in table.rows)})
        for at, column in enumerate(table.columns)
    )
    return [max(map(cell_len, re.split(breaks, text.expandtabs()))) for text in texts]

"""Sets a table in lines of a given width. Importing this imports rich.

Nothing is cut off. Prose wraps in its column. Other text that is too wide for its column runs on
into the space beside it, and the rest of its row goes on a line below, as in `df`. If that is too
little, it gets lines of its own: above its row if it is a name, and else below.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from gpubench.render.columns import GAP, panels, widths
from gpubench.render.tables import LONGEST_LINE, Column, Table

# Gives text the codes of a style.
Paint = Callable[[str, str], str]
# The column at which it starts, its text and its style.
Piece = tuple[int, str, str]

_WORD = re.compile(r" *(?:[^ `]+|`[^`]{1,90}`|`)+")  # a `command` counts as one
_PROSE = 20  # a column this wide may wrap to any height
_INDENT = 2


def lines(table: Table, room: int, paint: Paint | None = None, rule: str = "─") -> Iterator[str]:
    for number, panel in enumerate(panels(table, room)):
        if number:
            yield ""
        for pieces in _panel(panel, room, rule):
            line, end = "", 0
            for start, text, style in pieces:
                line += " " * (start - end) + (paint(text, style) if paint and style else text)
                end = start + cell_len(text)
            yield line


def wrapped(text: str, room: int, whole: bool = False) -> list[str]:
    """Between words. A word that is longer than a line is folded, unless it is a path to copy."""
    found: list[str] = []
    for line in text.split("\n"):
        if _cells(line) <= (LONGEST_LINE - _INDENT if whole else room):
            found.append(line)
            continue
        for part in _between_words(line, room):
            is_path = "/" in part and len(part) <= LONGEST_LINE - _INDENT
            found += [part] if is_path else _folded(part, room)
    return found


def _cells(text: str) -> int:
    """rich looks at each character, which tells on the megabytes that a program may print."""
    return len(text) if text.isascii() else cell_len(text)


def _folded(text: str, room: int) -> list[str]:
    if text.isascii():
        return [text[start : start + room] for start in range(0, len(text), room)]
    return chop_cells(text, room)


def _between_words(line: str, room: int) -> list[str]:
    found = [""]
    for word in _WORD.findall(line):
        if found[-1] and _cells(found[-1] + word) > room:
            found.append(word.lstrip(" "))
        else:
            found[-1] += word
    return found


def _panel(table: Table, room: int, rule: str) -> Iterator[list[Piece]]:
    sizes = widths(table, room)
    starts = [sum(sizes[:at]) + GAP * at for at in range(len(sizes))]
    places = list(zip(table.columns, starts, sizes, strict=True))
    headings = [
        [_placed(line, "bold", *place) for line in _between_words(place[0].heading, place[2])]
        for place in places
        if place[2]
    ]
    yield from reversed(list(_beside([each[::-1] for each in headings])))
    left = 0 if sizes[0] else GAP
    yield [(left, rule * (starts[-1] + sizes[-1] - left), "")]
    for row in table.rows:
        yield from _row(row, places, room)


def _row(
    cells: Sequence[tuple[str, str]], places: Sequence[tuple[Column, int, int]], room: int
) -> Iterator[list[Piece]]:
    waiting: list[list[Piece]] = []  # cells that are to stand side by side, each as its lines
    below: list[list[Piece]] = []
    is_name = True  # of the row, as all text is up to the first figure
    for (text, style), (column, start, width) in zip(cells, places, strict=True):
        is_name = is_name and not column.numeric
        if not text:
            continue
        if within := _within(text, column, width, is_first=not start):
            waiting.append([_placed(line, style, column, start, width) for line in within])
        elif start + max(map(cell_len, text.split("\n"))) <= room:
            yield from _beside([*waiting, [(start, line, style) for line in text.split("\n")]])
            waiting = []
        else:
            indent = min(start, _INDENT)
            own = [[(indent, line, style)] for line in wrapped(text, room - indent, column.whole)]
            if is_name:
                yield from (*_beside(waiting), *own)
                waiting = []
            else:
                below += own
    yield from (*_beside(waiting), *below)


def _within(text: str, column: Column, width: int, is_first: bool) -> list[str] | None:
    """A cell's lines, if it reads well in its column."""
    given = text.split("\n")
    if max(map(cell_len, given)) <= width:
        return given
    found = [part for line in given for part in _between_words(line, width)]
    is_prose = not (is_first or column.whole) and (width >= _PROSE or len(found) <= 2)
    return found if is_prose and max(map(cell_len, found)) <= width else None


def _placed(text: str, style: str, column: Column, start: int, width: int) -> Piece:
    return start + (width - cell_len(text) if column.numeric else 0), text, style


def _beside(cells: Sequence[Sequence[Piece]]) -> Iterator[list[Piece]]:
    return ([piece for piece in line if piece and piece[1]] for line in zip_longest(*cells))

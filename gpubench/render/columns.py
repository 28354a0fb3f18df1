"""How wide each column of a table is, in the room that there is."""

from collections.abc import Iterator

from rich.cells import cell_len

from gpubench.render.tables import Table

GAP = 2
_READABLE, _NARROW = 24, 12  # for a column of text


def panels(table: Table, room: int) -> Iterator[Table]:
    """The table, or if its figures cannot stand side by side, several with the same row names."""
    least = _floors(table)[-1]
    names = [0, 1] if len(least) > 2 and not any(c.numeric for c in table.columns[:2]) else [0]
    chosen = list(names)
    for at in range(len(names), len(least)):
        if chosen != names and _total([least[n] for n in (*chosen, at)]) > room:
            yield table.only(chosen)
            chosen = list(names)
        chosen.append(at)
    yield table.only(chosen)


def widths(table: Table, room: int) -> list[int]:
    """Columns give way, the widest first, down to one floor after another."""
    found, *floors = _floors(table)
    if _total(found) > room and _is_grouped(table):
        found[0] = 0  # so each group's name stands above its rows
    for floor in floors:
        for _ in range(_total(found) - room):
            if not (loose := [at for at, width in enumerate(found) if width > floor[at]]):
                break
            found[max(loose, key=found.__getitem__)] -= 1
    return found


def _floors(table: Table) -> list[list[int]]:
    """From each column's full width down to its least. A figure is never given less than all."""
    each = []
    for at, column in enumerate(table.columns):
        lines = {line for row in table.rows for line in row[at][0].split("\n")}
        cells, heading = max(map(cell_len, lines), default=0), cell_len(column.heading)
        heading_word = _longest_word(column.heading)
        if column.numeric:
            steps = [max(cells, heading)] * 3 + [max(cells, heading_word)] * 3
        else:
            word = max(map(_longest_word, lines), default=0)
            least = cells if cells <= _NARROW else 0
            limits = (cells, max(word, _READABLE), _READABLE, _READABLE, _NARROW, least)
            headings = [heading] * 3 + [heading_word] * 3
            steps = [max(min(cells, n), h) for n, h in zip(limits, headings, strict=True)]
        each.append(steps)
    return [list(floor) for floor in zip(*each, strict=True)]


def _is_grouped(table: Table) -> bool:
    """Whether the first column names groups of rows, as a case does its variants."""
    first, names = table.columns[0], [row[0][0] for row in table.rows]
    return bool(first.heading and not first.numeric and names[0]) and not all(names)


def _longest_word(text: str) -> int:
    return max(map(cell_len, text.split(" ")))


def _total(widths: list[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)

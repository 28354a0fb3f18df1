"""A search's points, its verdicts and its winner."""

import math
import shlex
from collections import Counter
from collections.abc import Sequence

from gpubench.contract.build import spelled
from gpubench.contract.kernels import SOLE_VARIANT
from gpubench.render import figures, words
from gpubench.render.comparison import interval, verdict_cell
from gpubench.render.footnotes import Footnotes
from gpubench.render.parts import Heading
from gpubench.render.tables import Cell, table
from gpubench.render.terminal import Drawing
from gpubench.results.record import HostRecord, TuningRecord
from gpubench.results.statistics import CONFIDENCE
from gpubench.results.tuning import CaseWinner, PointRow, Standings

CAUSES = {"unbuilt": "not built", "unfit": "cannot run", "failed": "failed", "hung": "hung"}

_FASTEST_ROWS, _OUT_ROWS = 12, 20
_PARAMETERS_WIDTH = 30  # beyond which they share a column, so that the figures stay together


def draw(host: HostRecord, tuning: TuningRecord, found: Standings, every_row: bool) -> Drawing:
    place = f"{host.name} ({figures.card(host)})"
    size = math.prod(map(len, tuning.space.values()))
    yield Heading(
        f"{tuning.target} on {place}: {len(found.points):,} of {words.count(size, 'point')}"
    )
    timed = [row for row in found.points if row.figure]
    out = [row for row in found.points if not row.figure]
    rows = [*timed, *out] if every_row else [*timed[:_FASTEST_ROWS], *out[:_OUT_ROWS]]
    columns = _figure_columns(found.rate_unit)
    yield from _points(list(tuning.space), columns, [found.today, *rows] if found.today else rows)
    if more := len(found.points) - len(rows):
        yield f"{words.count(more, 'more point')}: `gpubench show` lists all"
    if len(found.cases) > 1:
        yield Heading("the best finalist for each case")
        yield from _cases(columns, found.cases)
    yield ""
    yield from summary(tuning, found)


def summary(tuning: TuningRecord, found: Standings) -> Drawing:
    if found.today:
        yield "today is the target as it is built now; a point is one combination of values"
    if tuning.criteria:
        variants = list(dict.fromkeys(each.variant for each in tuning.criteria))
        named = "" if variants == [SOLE_VARIANT] else f"{words.some(variants)} in "
        cases = words.count(len({each.case for each in tuning.criteria}), "case")
        mean = "the geometric mean" if len(tuning.criteria) > 1 else "that"
        yield f"a point's {'rate' if found.rate_unit else 'time'} is {mean} of {named}{cases}"
    if causes := Counter(CAUSES[row.status] for row in found.points if row.status in CAUSES):
        yield "ruled out: " + ", ".join(f"{count:,} {cause}" for cause, count in causes.items())
    if winner := found.winner:
        options = " ".join(f"-D {shlex.quote(f'{n}={v}')}" for n, v in winner.values.items())
        share = (
            f"{winner.ratio:.3f} of today's time" if winner.ratio else "today's values have no time"
        )
        label = "no point beats today's values; closest" if winner.verdict == "slower" else "best"
        yield f"{label}: {options}; {share}: {winner.verdict or 'no verdict'}"
    elif any(row.figure for row in found.points):
        yield "no point was tested and timed again, so none has won; --resume goes on from here"


def _figure_columns(rate_unit: str) -> tuple[str, ...]:
    figure, ratio = (f">{rate_unit}", ">time / today") if rate_unit else (">time µs", ">/ today")
    return figure, ratio, f">{CONFIDENCE:.0%} interval", "verdict"


def _points(names: Sequence[str], columns: Sequence[str], rows: Sequence[PointRow]) -> Drawing:
    notes = Footnotes()
    widths = (
        max(len(name), *(len(str(row.values.get(name, ""))) for row in rows)) for name in names
    )
    apart = not rows or sum(width + 2 for width in widths) <= _PARAMETERS_WIDTH
    headings = [f">{name}" for name in names] if apart else ["parameters"]

    def parameters(row: PointRow) -> list[str]:
        return [str(row.values.get(name, "")) for name in names] if apart else [spelled(row.values)]

    yield table(
        ("", *headings, *columns, ">regs", ">spills", "note"),
        [
            (
                _status(row),
                *parameters(row),
                words.significant(row.figure, 4),
                *_against_today(row, judged=row.status in ("best", "finalist")),
                str(row.registers or ""),
                (words.size(row.spill_bytes), "red") if row.spill_bytes else "",
                (notes.marks([row.reason] if row.reason else row.warnings), "yellow"),
            )
            for row in rows
        ],
    )
    yield from notes.lines()


def _cases(columns: Sequence[str], rows: Sequence[CaseWinner]) -> Drawing:
    notes, several = Footnotes(), len({row.variant for row in rows}) > 1
    yield table(
        ("case", "variant", "point", *columns, "note"),
        [
            (
                row.case,
                row.variant if several else "",
                spelled(row.values),
                words.significant(row.time_us or row.rate, 4),
                *_against_today(row, judged=True),
                (notes.marks(row.warnings), "yellow"),
            )
            for row in rows
        ],
    )
    yield from notes.lines()


def _against_today(row: PointRow | CaseWinner, judged: bool) -> tuple[Cell, ...]:
    ratio = f"{row.ratio:.3f}" if row.ratio else ""
    return ratio, interval(row.low, row.high), verdict_cell(row.verdict) if judged else ""


def _status(row: PointRow) -> Cell:
    if row.status in CAUSES:
        text = CAUSES[row.status] if row.values else f"today: {CAUSES[row.status]}"
        return text, "yellow" if row.status in ("unbuilt", "unfit") else "red"
    return "" if row.status == "timed" else row.status, "bold green" if row.status == "best" else ""

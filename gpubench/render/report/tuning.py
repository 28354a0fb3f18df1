"""The plots of a search: the finalists' verdicts, all points by rank, and each parameter."""

from collections.abc import Iterator, Sequence

from gpubench.contract.build import spelled
from gpubench.render import tuning as text
from gpubench.render.report import plots, scales
from gpubench.render.report.layout import (
    LIMIT,
    Block,
    Gallery,
    Panel,
    Pen,
    Pens,
    Section,
    attributed,
    gallery,
    grouped,
)
from gpubench.render.report.plots import Interval, Line, Mark, Scale
from gpubench.results.record import TuningRecord
from gpubench.results.statistics import CONFIDENCE
from gpubench.results.tuning import PointRow, Standings

_EXPLANATION = (
    f"Each bar is a {CONFIDENCE:.0%} interval, from fresh processes. Other points were timed in"
    " fewer, and have no verdict. A hollow marker has a warning."
)


def section(tuning: TuningRecord, found: Standings, pens: Pens) -> Section:
    return Section(
        "Search", _EXPLANATION, (*text.summary(tuning, found), *_plots(tuning, found, pens))
    )


def _plots(tuning: TuningRecord, found: Standings, pens: Pens) -> Iterator[Block]:
    unit = found.rate_unit
    timed = [row for row in found.points if row.figure]
    timed.sort(key=lambda row: row.figure or 0, reverse=bool(unit))
    if not timed:
        return
    up = Scale(unit, scales.number) if unit else Scale("", scales.time)
    today = found.today.figure if found.today else None
    dots, lowest = pens["a point"]._replace(stroke="none"), pens["the fastest with that value"]

    def panel(name: str, values: Sequence[str]) -> Panel:
        marks = [_mark(values.index(str(row.values[name])), row) for row in timed]
        fastest = [own[0] for _, own in sorted(grouped(marks, lambda mark: mark.x).items())]
        lines = {"a point": Line(dots, marks), "the fastest with that value": Line(lowest, fastest)}
        lines |= _today(today, -0.5, len(values) - 0.5)
        return Panel(name, plots.steps(list(lines.values()), values, up), _keys(lines))

    lines = {"a point": Line(dots, [_mark(rank, row) for rank, row in enumerate(timed, 1)])}
    lines |= _today(today, 1, len(timed))
    ranks = Scale("rank", scales.number, range(1, len(timed) + 1))
    ranking = plots.curves(list(lines.values()), ranks, up, wide=True)
    warnings = attributed(("points", spelled(row.values), row.warnings) for row in timed)
    every = Panel("All points", ranking, _keys(lines), warnings=warnings, wide=True)
    yield Gallery((*_finalists(found), every))
    yield from gallery({n: values for n, values in tuning.space.items() if len(values) > 1}, panel)


def _finalists(found: Standings) -> Iterator[Panel]:
    rows = [
        Interval(
            spelled(r.values), r.ratio, r.low, r.high, r.verdict or "no verdict", bool(r.warnings)
        )
        for r in found.points
        if r.ratio and r.status != "timed"
    ]
    if rows:
        keys = {row.verdict: Pen.of_verdict(row.verdict) for row in rows}
        yield Panel("Finalists", plots.intervals(rows, "time / today's time"), keys, wide=True)


def _mark(x: float, row: PointRow) -> Mark:
    assert row.figure
    return Mark(x, row.figure, bool(row.warnings))


def _today(figure: float | None, start: float, end: float) -> dict[str, Line]:
    return {"today": Line(LIMIT, [Mark(start, figure), Mark(end, figure)])} if figure else {}


def _keys(lines: dict[str, Line]) -> dict[str, Pen]:
    return {name: line.pen for name, line in lines.items()}

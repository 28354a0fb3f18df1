"""Each case's history over commits."""

from collections.abc import Iterator, Sequence

from gpubench.render import words
from gpubench.render.parts import Heading
from gpubench.render.report import plots, scales
from gpubench.render.report.layout import (
    Block,
    Folded,
    Panel,
    Pens,
    Section,
    attributed,
    gallery,
    grouped,
)
from gpubench.render.report.plots import Line, Mark, Scale
from gpubench.render.tables import table
from gpubench.results.figures import time_ratio
from gpubench.workflows.runs.history import History, Point, Step

_Placed = tuple[int, Point]


def section(histories: Sequence[History], pens: Pens) -> Section:
    return Section(
        "History",
        "Each variant's time relative to its latest, from the last run of each commit on the same"
        " host and model of card. + marks uncommitted changes, and a hollow marker has a warning.",
        tuple(block for history in histories for block in _blocks(history, pens)),
    )


def _blocks(history: History, pens: Pens) -> Iterator[Block]:
    names = [_name(step) for step in history.steps]

    def panel(case: str, points: list[_Placed]) -> Panel:
        lines, latest = {}, []
        for variant, own in grouped(points, lambda each: each[1].figure.name).items():
            last = own[-1][1].figure
            value, unit = (last.median_us, "") if last.median_us else (last.rate, last.rate_unit)
            assert value
            marks = [
                Mark(at, ratio, bool(doubts), figure.spread)
                for at, (_, figure, doubts) in own
                if (ratio := time_ratio(figure, last))
            ]
            lines[variant] = Line(pens[variant], marks)
            latest.append(f"{variant} {scales.figure(value, unit)}")
        return Panel(
            case,
            plots.steps(list(lines.values()), names, Scale("", scales.change)),
            {variant: line.pen for variant, line in lines.items()},
            f"latest: {', '.join(latest)}",
            attributed((p.figure.name, names[at], p.doubts) for at, p in points),
        )

    placed = [(at, point) for at, step in enumerate(history.steps) for point in step.points]
    for target, points in grouped(placed, lambda each: each[1].figure.target).items():
        cases = grouped(points, lambda each: each[1].figure.case)
        if repeated := {case: own for case, own in cases.items() if own[0][0] != own[-1][0]}:
            yield Heading(f"{target} on {history.machine}")
            yield from gallery(repeated, panel)
    rows = (
        (_name(step), step.title, words.some(list(dict.fromkeys(p.run for p in step.points))))
        for step in reversed(history.steps)
    )
    yield Folded("The commits and their runs", (table(("commit", "subject", "runs"), rows),))


def _name(step: Step) -> str:
    return step.commit[:7] + ("+" if step.uncommitted else "")

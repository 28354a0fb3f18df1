"""The plots of kernels: time against size, and the samples behind each figure."""

from collections.abc import Callable, Iterator, Sequence

from gpubench.render.parts import Heading
from gpubench.render.report import plots, scales
from gpubench.render.report.layout import (
    LIMIT,
    Block,
    Panel,
    Pen,
    Pens,
    Section,
    attributed,
    gallery,
    grouped,
)
from gpubench.render.report.plots import Line, Mark, Ridge, Scale
from gpubench.render.report.sizes import sizes
from gpubench.render.report.timings import Timing


def against_size(timings: Sequence[Timing], pens: Pens) -> Section:
    explanation = "Medians with their spread, on log axes. A hollow marker has a warning."
    if any(timing.limit_us for timing in timings):
        explanation += " The limit is the time to move the case's bytes at the card's peak."
    kinds = {"rate" if timing.unit else "time" for timing in timings if timing.value}
    title = f"{' or '.join(sorted(kinds, reverse=True)) or 'time'} against size".capitalize()
    return Section(title, explanation, tuple(_by_target(timings, pens, _curves)))


def distributions(timings: Sequence[Timing], pens: Pens) -> Section:
    centre = "its median in A" if any(timing.side == "A" for timing in timings) else "its median"
    return Section(
        "Samples",
        f"Each variant's samples around {centre}. The ticks are the medians of separate"
        " processes, and an arrow counts samples beyond the axis.",
        tuple(_by_target([t for t in timings if sum(map(len, t.samples)) > 1], pens, _samples)),
    )


def _by_target(
    timings: Sequence[Timing], pens: Pens, draw: Callable[[list[Timing], Pens], Iterator[Block]]
) -> Iterator[Block]:
    targets = grouped(timings, lambda timing: timing.target)
    for target, own in targets.items():
        if blocks := list(draw(own, pens)):
            if len(targets) > 1:
                yield Heading(target)
            yield from blocks


def _curves(timings: list[Timing], pens: Pens) -> Iterator[Block]:
    sized = sizes(timing.case for timing in timings)
    sweeps = grouped(
        (t for t in timings if t.case in sized), lambda t: (*sized[t.case][:2], t.unit)
    )
    sweeps = {name: own for name, own in sweeps.items() if any(t.value for t in own)}
    wide = len(sweeps) in (1, 2, 4)

    def panel(sweep: tuple[str, str, str], members: list[Timing]) -> Panel:
        rest, axis, unit = sweep
        members.sort(key=lambda timing: sized[timing.case].size)
        lines = {}
        for name, own in grouped(members, lambda timing: timing.name).items():
            if marks := [
                Mark(sized[t.case].size, t.value, bool(t.warnings), t.spread)
                for t in own
                if t.value
            ]:
                lines[name] = Line(_pen(own[0], pens), marks)
        bounds = grouped((t for t in members if t.limit_us), lambda t: sized[t.case].size)
        if limit := [Mark(at, min(t.limit_us or 0 for t in own)) for at, own in bounds.items()]:
            lines["memory bandwidth limit"] = Line(LIMIT, limit)
        across = Scale(axis, scales.number, [sized[timing.case].size for timing in members])
        up = Scale(unit, scales.number if unit else scales.time)
        return Panel(
            rest or members[0].target,
            plots.curves(list(lines.values()), across, up, wide),
            {name: line.pen for name, line in lines.items()},
            warnings=attributed(
                (t.name, scales.number(sized[t.case].size), t.warnings) for t in members
            ),
            wide=wide,
        )

    return gallery(sweeps, panel)


def _samples(timings: list[Timing], pens: Pens) -> Iterator[Block]:
    def panel(case: str, members: list[Timing]) -> Panel:
        rows = []
        for sides in grouped(members, lambda timing: (timing.variant, timing.unit)).values():
            for timing in sides:
                centre = (sides[0] if sides[0].side == "A" else timing).value
                assert centre and timing.value
                groups = [[sample / centre for sample in group] for group in timing.samples]
                shown = scales.figure(timing.value, timing.unit)
                rows.append(Ridge(timing.name, shown, _pen(timing, pens), groups))
        warnings = attributed((timing.name, "", timing.warnings) for timing in members)
        return Panel(case, plots.ridges(rows, scales.change), warnings=warnings)

    return gallery(grouped(timings, lambda timing: timing.case), panel)


def _pen(timing: Timing, pens: Pens) -> Pen:
    if timing.side in ("A", "B"):
        return pens[timing.variant]._replace(stroke="dashed" if timing.side == "A" else "solid")
    return pens[timing.name]

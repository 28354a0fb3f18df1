"""The plots of servers: throughput against latency, and the requests behind each figure."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpubench.contract.load import Measurement
from gpubench.render import words
from gpubench.render.report import plots, scales
from gpubench.render.report.layout import Panel, Pens, Section, attributed, gallery
from gpubench.render.report.plots import Line, Mark, Ridge, Scale
from gpubench.results.load_figures import LoadFigures
from gpubench.workflows.runs.browse import RunWithFigures

_LATENCIES = {
    "median_e2el_ms": ("whole request", "median"),
    "p99_ttft_ms": ("time to first token", "99th percentile"),
    "median_tpot_ms": ("time per output token", "median"),
}
_SAMPLED = {"ttft_ms": "time to first token", "latency_ms": "whole request"}


class Contender(NamedTuple):
    """One setting of one run."""

    name: str
    levels: Sequence[LoadFigures]
    measurements: Sequence[Measurement]


def contenders(runs: Sequence[RunWithFigures]) -> Iterator[Contender]:
    for side, shown in zip("AB" if len(runs) > 1 else [""], runs, strict=False):
        serving, found = shown.run.serving, shown.serving
        if not (serving and found) or shown.run.kind == "profile":  # a profiler slows the server
            continue
        for setting in serving.settings:
            levels = [level for level in found.levels if level.variant == setting.name]
            yield Contender(
                f"{setting.name or serving.server} {side}".strip(),
                sorted(levels, key=lambda level: level.max_concurrency),
                [each for trial in setting.trials for each in trial.measurements],
            )


def against_latency(field: Sequence[Contender], pens: Pens) -> Section:
    def panel(figure: str, lines: dict[str, Line]) -> Panel:
        title, statistic = _LATENCIES[figure]
        across, up = Scale(statistic, scales.time), Scale("output tokens/s", scales.number)
        warnings = attributed(
            (each.name, str(level.max_concurrency), _doubts(level))
            for each in field
            for level in each.levels
        )
        return Panel(
            title,
            plots.curves(list(lines.values()), across, up),
            {name: line.pen for name, line in lines.items()},
            warnings=warnings,
        )

    drawn = {
        figure: lines
        for figure in _LATENCIES
        if (lines := {e.name: Line(pens[e.name], m) for e in field if (m := _marks(e, figure))})
    }
    return Section(
        "Throughput against latency",
        "Each point is labelled with its concurrency; up and left is better."
        " A hollow marker has a warning.",
        tuple(gallery(drawn, panel)),
    )


def distributions(field: Sequence[Contender], pens: Pens) -> Section:
    def panel(subject: tuple[int, str], rows: list[Ridge]) -> Panel:
        concurrency, figure = subject
        warnings = attributed(
            (each.name, "", _doubts(level))
            for each in field
            for level in each.levels
            if level.max_concurrency == concurrency
        )
        title = f"{_SAMPLED[figure]}, concurrency {concurrency}"
        return Panel(title, plots.ridges(rows, scales.time), warnings=warnings)

    drawn = {
        (concurrency, figure): rows
        for figure in _SAMPLED
        for concurrency in sorted({m.concurrency for each in field for m in each.measurements})
        if (rows := list(_ridges(field, concurrency, figure, pens)))
    }
    return Section(
        "Requests",
        "The times of completed requests. The ticks are the medians of separate measurements,"
        " and an arrow counts requests beyond the axis.",
        tuple(gallery(drawn, panel)),
    )


def _marks(contender: Contender, figure: str) -> list[Mark]:
    return [
        Mark(
            ms * 1e3, level.output_throughput, bool(_doubts(level)), text=str(level.max_concurrency)
        )
        for level in contender.levels
        if level.output_throughput and (ms := getattr(level, figure))
    ]


def _ridges(
    field: Sequence[Contender], concurrency: int, figure: str, pens: Pens
) -> Iterator[Ridge]:
    for each in field:
        times = (
            [ms * 1e3 for s in m.samples if s.outcome == "completed" and (ms := getattr(s, figure))]
            for m in each.measurements
            if m.concurrency == concurrency
        )
        if groups := list(filter(None, times)):
            requests = words.count(sum(map(len, groups)), "request")
            yield Ridge(each.name, requests, pens[each.name], groups)


def _doubts(level: LoadFigures) -> tuple[str, ...]:
    failed = (f"{words.count(level.failed, 'request')} failed",) if level.failed else ()
    return failed + level.warnings

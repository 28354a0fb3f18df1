"""Ratios with their intervals: of B to A, and of an A/B's variants to the first."""

from collections.abc import Iterator, Sequence

from gpubench.render.parts import Heading
from gpubench.render.report import plots
from gpubench.render.report.layout import Block, Panel, Pen, Section, attributed, gallery, grouped
from gpubench.render.report.plots import Interval
from gpubench.render.serving import caveats
from gpubench.results.comparison import Comparison, Row
from gpubench.results.record import Serving
from gpubench.results.serving import Findings
from gpubench.results.statistics import CONFIDENCE
from gpubench.results.verdicts import Against

_ROWS_A_PANEL = 40
_EXPLANATION = "Each bar is a {:.0%} interval. A hollow marker has a warning."
_FIGURES = {
    "output_throughput": "tokens/s",
    "median_ttft_ms": "TTFT p50",
    "median_tpot_ms": "TPOT p50",
    "p99_e2el_ms": "latency p99",
    "request_goodput": "goodput",
}


def of_comparison(comparison: Comparison) -> Section:
    explanation = _EXPLANATION.format(comparison.confidence)
    return Section("B against A", explanation, tuple(_by_target(comparison.rows)))


def of_variants(serving: Serving, found: Findings) -> Section:
    of_levels = {(each.variant, each.max_concurrency): each.warnings for each in found.levels}

    def doubts(row: Against) -> list[str]:
        """A ratio has those of both its figures."""
        sides = (found.reference, row.variant) if row.concurrency else ()
        warnings = [text for s in sides for text in of_levels.get((s, row.concurrency or 0), ())]
        return list(dict.fromkeys(filter(None, [row.doubt, *warnings])))

    def panel(figure: str, rows: list[Against]) -> Panel:
        intervals = [
            Interval(_name(row), row.ratio, row.low, row.high, row.verdict, bool(doubts(row)))
            for row in rows
            if row.ratio
        ]
        warnings = attributed(
            (row.variant, str(row.concurrency or ""), doubts(row)) for row in rows
        )
        plot = plots.intervals(intervals, "ratio")
        return Panel(_FIGURES.get(figure, figure), plot, _keys(intervals), "", warnings, wide=True)

    figures = grouped((row for row in found.ratios if row.ratio), lambda row: row.figure)
    # An engine's benchmark repeats its own settings among its results.
    varying = {name: rows for name, rows in figures.items() if any(r.ratio != 1 for r in rows)}
    blocks = tuple(gallery(varying, panel))
    blocks += tuple(f"warning: {text}" for text in caveats(serving, found) if blocks)
    return Section(f"Against {found.reference}", _EXPLANATION.format(CONFIDENCE), blocks)


def _by_target(rows: Sequence[Row]) -> Iterator[Block]:
    targets = grouped((row for row in rows if row.ratio), lambda row: row.target)
    for target, own in targets.items():
        pages = {
            (variant, first): rows[first : first + _ROWS_A_PANEL]
            for variant, rows in grouped(own, lambda row: row.variant).items()
            for first in range(0, len(rows), _ROWS_A_PANEL)
        }
        if len(targets) > 1:
            yield Heading(target)
        yield from gallery(pages, _panel)


def _panel(page: tuple[str, int], rows: Sequence[Row]) -> Panel:
    intervals = [
        Interval(r.case, r.ratio, r.low, r.high, r.verdict or "no verdict", bool(r.notes))
        for r in rows
        if r.ratio
    ]
    plot = plots.intervals(intervals, "time in B / time in A")
    warnings = attributed((row.variant, row.case, row.notes) for row in rows)
    return Panel(page[0], plot, _keys(intervals), warnings=warnings, wide=True)


def _name(row: Against) -> str:
    return row.variant + ("" if row.concurrency is None else f" at {row.concurrency}")


def _keys(intervals: Sequence[Interval]) -> dict[str, Pen]:
    return {row.verdict: Pen.of_verdict(row.verdict) for row in intervals}

"""Two runs, revisions or files, and the verdicts on them."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from gpubench.render import resources, words
from gpubench.render.figures import row_names
from gpubench.render.footnotes import Footnotes
from gpubench.render.parts import Heading
from gpubench.render.tables import Cell, table
from gpubench.render.terminal import Drawing
from gpubench.results.comparison import Comparison, Row
from gpubench.results.statistics import Verdict

_STYLES = {"faster": "bold green", "slower": "bold red", "same": "", "unsure": "yellow"}


def draw(comparison: Comparison, all_kernels: bool = False) -> Drawing:
    yield f"A  {comparison.a}\nB  {comparison.b}"
    yield from tables(comparison)
    if comparison.resources:
        yield Heading("kernels whose resources differ, from A to B")
        yield from resources.draw_changes(comparison.resources, all_kernels)
    yield f"\nB against A: {tally(comparison)}"
    yield from (f"note: {text}" for text in comparison.notes)
    yield from (f"warning: {text}" for text in comparison.warnings)


def tables(comparison: Comparison) -> Drawing:
    for target in dict.fromkeys(row.target for row in comparison.rows):
        yield Heading(target) if target else ""
        rows = [row for row in comparison.rows if row.target == target]
        yield from _table(rows, comparison.confidence)


def tally(comparison: Comparison) -> str:
    verdicts = Counter(row.verdict for row in comparison.rows)
    counts = [f"{verdicts[verdict]} {verdict}" for verdict in get_args(Verdict)]
    counts += [f"{verdicts[None]} without a verdict"] if verdicts[None] else []
    return ", ".join(counts)


def _table(rows: Sequence[Row], confidence: float) -> Drawing:
    notes = Footnotes()
    span = f">{confidence:.0%} interval"
    units = list(dict.fromkeys(row.rate_unit for row in rows if row.rate_unit))
    rates = (f">{side} {unit}" for unit in units for side in "AB")
    ratio = ">time B / A" if units else ">B / A"
    yield table(
        ("case", "variant", ">A µs", ">B µs", *rates, ratio, span, "verdict", "note"),
        [
            (
                *names,
                words.significant(row.a_us, 4),
                words.significant(row.b_us, 4),
                *(
                    words.significant(rate, 4) if unit == row.rate_unit else ""
                    for unit in units
                    for rate in (row.a_rate, row.b_rate)
                ),
                "" if row.ratio is None else f"{row.ratio:.3f}",
                interval(row.low, row.high),
                ("failed", "bold red") if row.broken else verdict_cell(row.verdict),
                (notes.marks(row.notes), "yellow"),
            )
            for names, row in zip(row_names([(r.case, r.variant) for r in rows]), rows, strict=True)
        ],
    )
    yield from notes.lines()


def interval(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return ""
    return f"{low:.3f} – {high:.3f}" if high < 1000 * low else "unbounded"


def verdict_cell(verdict: Verdict | None) -> Cell:
    return (verdict, _STYLES[verdict]) if verdict else ("none", "dim")

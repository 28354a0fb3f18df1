"""Two sets of figures side by side, with a verdict wherever one can be stood behind."""

from collections.abc import Iterator
from typing import NamedTuple

from gpubench.contract.errors import BadInput, Failed, Problem
from gpubench.results import statistics
from gpubench.results.resources import ResourceChange
from gpubench.results.statistics import Estimate, Verdict


class Measure(NamedTuple):
    """One figure of one side. The first three fields pair it with the other side's."""

    target: str
    case: str
    variant: str
    estimate: Estimate | None  # in microseconds
    absence: str = ""  # why there is no estimate
    failed: bool = False
    warnings: tuple[str, ...] = ()
    judged: bool = True  # False if a warning rules out a verdict
    reads_high: bool = False  # by an unknown amount
    clock: str = ""  # what kind of time it is, where a tool has several
    rates: dict[str, Estimate] = {}  # noqa: RUF012 - by unit; they decide where a time is lacking

    @property
    def key(self) -> tuple[str, str, str]:
        return self.target, self.case, self.variant


class ComparisonInput(NamedTuple):
    label: str
    measures: tuple[Measure, ...]
    conditions: dict[str, str]  # what should be equal on both sides, where both know it
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    problem: Problem | None = None  # with which its run ended


class Row(NamedTuple):
    target: str
    case: str
    variant: str
    a_us: float | None
    b_us: float | None
    ratio: float | None = None  # B's time over A's; without times, A's rate over B's
    low: float | None = None  # with `high`, its interval
    high: float | None = None
    verdict: Verdict | None = None  # of B; None where there can be none, and `notes` says why
    broken: bool = False  # it failed in B
    notes: tuple[str, ...] = ()
    a_rate: float | None = None
    b_rate: float | None = None
    rate_unit: str = ""


class Comparison(NamedTuple):
    a: str
    b: str
    rows: tuple[Row, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    confidence: float = statistics.CONFIDENCE
    complete: bool = True  # False if a run ended early, so that rows may be missing
    resources: tuple[ResourceChange, ...] = ()  # the kernels that B has otherwise than A


def compare(a: ComparisonInput, b: ComparisonInput) -> Comparison:
    first, second = _by_key(a), _by_key(b)
    rows = tuple(_row(first.get(key), second.get(key)) for key in second | first)
    notes = tuple(dict.fromkeys(a.notes + b.notes))
    for side, lone in (("A", first.keys() - second), ("B", second.keys() - first)):
        if lone:
            notes += (f"{len(lone)} of {len(rows)} rows not compared: only in {side}",)
    warnings = tuple(dict.fromkeys((*a.warnings, *b.warnings, *_differences(a, b))))
    # A failure in A may be the very thing that B mends.
    complete = not b.problem and (not a.problem or a.problem.status == Failed.status)
    return Comparison(a.label, b.label, rows, warnings, notes, complete=complete)


def regression(comparison: Comparison, limit: float | None) -> Problem | None:
    """For --fail-slower. A comparison that could not have found one does not pass either."""
    if limit is None:
        return None
    rows = comparison.rows
    if broken := [_name(row) for row in rows if row.broken]:
        return Failed("a check or program failed in B", evidence="\n".join(broken)).problem
    slower = [
        f"{_name(row)}: {row.ratio - 1:+.1%}"
        for row in rows
        if row.verdict == "slower" and row.ratio and row.ratio > 1 + limit
    ]
    if slower:
        what = f"{len(slower)} of {len(rows)} slower by more than {limit * 100:g}%"
        return Failed(what, evidence="\n".join(slower)).problem
    if not comparison.complete:
        what = "a run did not end well, so a regression could have gone unseen"
        return Failed(what, fix="see the warnings, and measure again").problem
    if not any(row.verdict and row.low is not None for row in rows):
        what = "no figure could be judged, so a regression would have gone unseen"
        return Failed(what, fix="see the notes; measure on an idle GPU, in 5 processes").problem
    return None


def with_near_misses(comparison: Comparison, limit: float | None) -> Comparison:
    """Warns of the rows that pass --fail-slower only because they could not be judged slower."""
    warnings = tuple(
        f"{_name(row)} reads {row.ratio - 1:+.1%}, but is not surely slower; try more --repeats"
        for row in comparison.rows
        if limit is not None and row.ratio and row.ratio > 1 + limit and row.verdict == "unsure"
    )
    return comparison._replace(warnings=comparison.warnings + warnings)


def _by_key(side: ComparisonInput) -> dict[tuple[str, str, str], Measure]:
    keyed: dict[tuple[str, str, str], Measure] = {}
    for measure in side.measures:
        # Failures of one program may repeat, and one of them says all that a row can.
        if measure.key in keyed and not (measure.failed and keyed[measure.key].failed):
            raise BadInput(f"{side.label} has two figures for {_name(measure)}")
        keyed[measure.key] = measure
    return keyed


def _name(row: Row | Measure) -> str:
    return " ".join(filter(None, (row.target, row.case, row.variant)))


def _row(a: Measure | None, b: Measure | None) -> Row:
    known = b or a
    assert known
    times = (each.estimate.value if each and each.estimate else None for each in (a, b))
    row = Row(known.target, known.case, known.variant, next(times), next(times))
    of_a, of_b = (each.rates if each else {} for each in (a, b))
    unit = next((unit for unit in of_b if unit in of_a), next(iter(of_b or of_a), ""))
    a_rate, b_rate = (each[unit].value if unit in each else None for each in (of_a, of_b))
    row = row._replace(a_rate=a_rate, b_rate=b_rate, rate_unit=unit)
    if not (a and b):
        side = "A" if a else "B"
        note = f"{side}: {known.absence}" if known.failed else f"only in {side}"
        return row._replace(broken=bool(b and b.failed), notes=(note,))
    lacks = [() if each.estimate or each.rates else (each.absence,) for each in (a, b)]
    if any(lacks):
        return row._replace(broken=b.failed, notes=_by_side(*lacks))
    if a.estimate and b.estimate:
        ratio = statistics.ratio(a.estimate, b.estimate)
    elif a_rate and b_rate:  # the inverse of the rates' ratio is that of the times
        ratio = statistics.ratio(of_b[unit], of_a[unit])
    else:
        kinds = ("a time" if each.estimate else next(iter(each.rates)) for each in (a, b))
        return row._replace(notes=(f"unlike figures: {' against '.join(kinds)}",))
    row = row._replace(ratio=ratio.ratio, notes=_by_side(a.warnings, b.warnings))
    if a.clock and b.clock and a.clock != b.clock:
        return row._replace(notes=(*row.notes, f"unlike times: {a.clock} against {b.clock}"))
    if not (a.judged and b.judged):
        return row
    # A figure that reads high may still win, but no other verdict on it holds.
    if a.reads_high != b.reads_high and ratio.verdict != ("faster" if b.reads_high else "slower"):
        return row._replace(notes=(*row.notes, "only one side is corrected, and it may read high"))
    if ratio.low is None:
        row = row._replace(notes=(*row.notes, "a lone sample has no spread to judge by"))
    return row._replace(low=ratio.low, high=ratio.high, verdict=ratio.verdict)


def _by_side(a: tuple[str, ...], b: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(
        text if text in a and text in b else f"{'A' if text in a else 'B'}: {text}"
        for text in dict.fromkeys(a + b)
    )


def _differences(a: ComparisonInput, b: ComparisonInput) -> Iterator[str]:
    for name, value in a.conditions.items():
        if (other := b.conditions.get(name, value)) != value:
            yield f"A and B differ in {name}: {value or 'none'} against {other or 'none'}"

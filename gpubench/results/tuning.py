"""What follows from a search's samples: each point's figure, the verdicts, and the winner.

A finalist is judged by its final processes alone. Those of the search picked it out, and so hold
whatever luck it had. Rates are worked with as their inverses, which behave like times.
"""

from collections.abc import Sequence
from statistics import geometric_mean, median
from typing import Literal, NamedTuple

from gpubench.contract.build import typed
from gpubench.contract.tuning import TODAY, Cause, Criterion
from gpubench.results import comparison, comparison_inputs, statistics
from gpubench.results.comparison import ComparisonInput, Measure, Row
from gpubench.results.record import (
    HostRecord,
    PointRecord,
    ProcessRecord,
    RevisionRecord,
    TuningRecord,
)
from gpubench.results.statistics import Verdict

Values = dict[str, int | str]


class PointRow(NamedTuple):
    values: Values  # none for today's
    status: Literal["best", "finalist", "timed", "today"] | Cause
    reason: str = ""  # why it is out
    time_us: float | None = None  # the geometric mean of the criteria
    processes: int = 0
    ratio: float | None = None  # its time over today's
    low: float | None = None  # with `high` and `verdict`, only for finalists
    high: float | None = None
    verdict: Verdict | None = None
    registers: int | None = None  # the most of any kernel that uses a parameter; likewise spills
    spill_bytes: int | None = None
    warnings: tuple[str, ...] = ()
    rate: float | None = None  # in place of `time_us`, where points are ranked by a rate

    @property
    def figure(self) -> float | None:
        return self.time_us or self.rate


class CaseWinner(NamedTuple):
    case: str
    variant: str
    values: Values
    time_us: float | None
    today_us: float | None
    ratio: float | None
    low: float | None
    high: float | None
    verdict: Verdict | None
    warnings: tuple[str, ...]
    rate: float | None = None  # with `today_rate`, in place of the times
    today_rate: float | None = None


class Standings(NamedTuple):
    today: PointRow | None
    points: tuple[PointRow, ...]  # the finalists, the others that were timed, then those out
    cases: tuple[CaseWinner, ...]
    rate_unit: str = ""

    @property
    def winner(self) -> PointRow | None:
        return next((row for row in self.points[:1] if row.status == "best"), None)


class _Measured(NamedTuple):
    point: PointRecord
    overall: Measure
    by_criterion: Sequence[Measure]
    processes: int

    @property
    def time_us(self) -> float:
        return _time(self.overall)


def standings(host: HostRecord, tuning: TuningRecord) -> Standings:
    measured = [m for point in tuning.points if (m := _measure(host, tuning, point))]
    today = next((each for each in measured if each.point.number == TODAY), None)
    ranked = sorted(
        (each for each in measured if each is not today),
        key=lambda each: (not each.point.confirmed, each.time_us),
    )
    finalists = [each for each in ranked if each.point.confirmed]
    rows = [_row(each, today) for each in ranked]
    if finalists:
        rows[0] = rows[0]._replace(status="best")
    out = {point.number: row for point in tuning.points if (row := _out(point))}
    as_it_is = _row(today, None)._replace(status="today") if today else out.pop(TODAY, None)
    winners = (_case_winner(at, finalists, today) for at in range(len(tuning.criteria)))
    found = Standings(as_it_is, (*rows, *out.values()), tuple(winners) if finalists else ())
    return _as_rates(found, tuning.rate_unit) if tuning.rate_unit else found


def _as_rates(found: Standings, unit: str) -> Standings:
    def inverse(cost: float | None) -> float | None:
        return 1 / cost if cost else None

    def point(row: PointRow) -> PointRow:
        return row._replace(time_us=None, rate=inverse(row.time_us))

    def case(row: CaseWinner) -> CaseWinner:
        row = row._replace(rate=inverse(row.time_us), today_rate=inverse(row.today_us))
        return row._replace(time_us=None, today_us=None)

    today = point(found.today) if found.today else None
    return Standings(today, tuple(map(point, found.points)), tuple(map(case, found.cases)), unit)


def costs_of(tuning: TuningRecord, processes: Sequence[ProcessRecord]) -> list[list[float]]:
    """Of each criterion, for each round of the benches that has them all."""
    medians: dict[Criterion, list[float]] = {criterion: [] for criterion in tuning.criteria}
    unit = tuning.rate_unit
    for process in (each for each in processes if (each.kind, each.status) == ("bench", "passed")):
        for case in process.cases:
            for variant in case.variants:
                if samples := variant.rates.get(unit) if unit else variant.samples_us:
                    found = medians.get(Criterion(process.name, case.name, variant.name), [])
                    found.append(1 / median(samples) if unit else median(samples))
    return [list(times) for times in zip(*medians.values(), strict=False)]


def _out(point: PointRecord) -> PointRow | None:
    """The laptop may find fault with a report that the host let pass."""
    failed = next((each for each in point.search + point.final if each.status == "failed"), None)
    if not (point.cause or failed):
        return None
    reason = point.reason or (failed.reason if failed else "")
    return _with_resources(PointRow(typed(point.values), point.cause or "failed", reason), point)


def _measure(host: HostRecord, tuning: TuningRecord, point: PointRecord) -> _Measured | None:
    processes = point.final if point.confirmed else point.search
    criteria, rounds = tuning.criteria, costs_of(tuning, processes)
    if _out(point) or not rounds:
        return None
    measures: dict[Criterion, Measure] = {}
    for program in {criterion.program for criterion in criteria}:
        own = tuple(each for each in processes if (each.name, each.status) == (program, "passed"))
        side = comparison_inputs.of_revision("", host, RevisionRecord("", "", processes=own))
        measures |= {Criterion(program, m.case, m.variant): m for m in side.measures}
    if not measures.keys() >= set(criteria):
        return None
    parts = [_as_cost(measures[criterion], tuning.rate_unit) for criterion in criteria]
    overall = Measure(
        "",
        "",
        "",
        statistics.estimate([[geometric_mean(times)] for times in rounds]),
        warnings=tuple(dict.fromkeys(text for part in parts for text in part.warnings)),
        judged=all(part.judged for part in parts),
        reads_high=any(part.reads_high for part in parts),
    )
    return _Measured(point, overall, parts, len(rounds))


def _as_cost(measure: Measure, rate_unit: str) -> Measure:
    if not rate_unit:
        return measure
    rate = measure.rates[rate_unit]
    return measure._replace(estimate=rate._replace(value=1 / rate.value), rates={})


def _time(measure: Measure) -> float:
    assert measure.estimate
    return measure.estimate.value


def _against(today: Measure | None, measure: Measure) -> Row:
    if today is None:
        return Row(*measure.key, None, _time(measure), notes=measure.warnings)
    sides = (ComparisonInput("", (each._replace(warnings=()),), {}) for each in (today, measure))
    (row,) = comparison.compare(*sides).rows
    inherited = (f"today: {text}" for text in today.warnings if text not in measure.warnings)
    return row._replace(notes=(*measure.warnings, *inherited, *row.notes))


def _row(measured: _Measured, today: _Measured | None) -> PointRow:
    point = measured.point
    row = PointRow(
        typed(point.values),
        "finalist" if point.confirmed else "timed",
        time_us=measured.time_us,
        processes=measured.processes,
        ratio=measured.time_us / today.time_us if today else None,
        warnings=measured.overall.warnings,
    )
    if today and today.point.confirmed and point.confirmed:
        judged = _against(today.overall, measured.overall)
        row = row._replace(
            low=judged.low, high=judged.high, verdict=judged.verdict, warnings=judged.notes
        )
    return _with_resources(row, point)


def _with_resources(row: PointRow, point: PointRecord) -> PointRow:
    return row._replace(
        registers=max((kernel.registers for kernel in point.kernels), default=None),
        spill_bytes=max((kernel.spill_store_bytes for kernel in point.kernels), default=None),
    )


def _case_winner(at: int, finalists: Sequence[_Measured], today: _Measured | None) -> CaseWinner:
    best = min(finalists, key=lambda each: _time(each.by_criterion[at]))
    measure = best.by_criterion[at]
    row = _against(today.by_criterion[at] if today and today.point.confirmed else None, measure)
    subject = row.case, row.variant, typed(best.point.values), _time(measure)
    return CaseWinner(*subject, row.a_us, row.ratio, row.low, row.high, row.verdict, row.notes)

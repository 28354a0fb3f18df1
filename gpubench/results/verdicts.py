"""Each variant of a server against the first: in its speed, its counts and its failures."""

import re
from collections.abc import Iterable, Iterator, Sequence
from operator import truediv
from statistics import fmean
from typing import NamedTuple

from gpubench.results import rates, sessions
from gpubench.results.record import Serving
from gpubench.results.series import Series
from gpubench.results.sessions import SessionChecks
from gpubench.results.statistics import ratio

WRONG_SESSIONS, FAILED_RUNS = "wrong sessions", "failed runs"  # figures that are shares
TWO_ROUNDS = "two rounds seldom give a verdict on speed, even for a large change: use --rounds 3"

_SAME_RATE = 0.1  # the widest interval that clears a setting; 0 of 8 would not
_PERCENT = re.compile(r"%|percent|pct|rate|share|accuracy")


class Against(NamedTuple):
    """A variant's figure, and its ratio to the reference's."""

    variant: str
    figure: str
    concurrency: int | None
    value: float
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: str = ""  # as in statistics, or higher or lower where neither is known to be better
    doubt: str = ""
    p_value: float | None = None  # of a rate or count, before allowing for the run's other tests


def judge(
    serving: Serving, measured: dict[str, list[Series]]
) -> tuple[tuple[Against, ...], tuple[SessionChecks, ...]]:
    """`measured` has the variants that have figures."""
    reference = next(iter(measured), "")
    against = [
        _against(name, each, [] if name == reference else measured[reference])
        for name, found in measured.items()
        for each in found
    ]
    against += [*_wrong_sessions(serving), *_failed_runs(serving)]
    return _judged(against if len(serving.settings) > 1 else [], sessions.checks(serving))


def _against(variant: str, own: Series, references: list[Series]) -> Against:
    row = Against(variant, own.figure, own.concurrency, own.estimate.value, doubt=own.doubt)
    first = next((each for each in references if each[:2] == own[:2]), None)
    if first is None:
        return row
    change = ratio(first.estimate, own.estimate, higher_is_better=bool(own.higher_is_better))
    doubt, verdict = own.doubt or first.doubt, str(change.verdict)
    if own.higher_is_better is None:
        verdict = {"faster": "lower", "slower": "higher"}.get(verdict, verdict)
    row = Against(*row[:4], *change[:3], "unsure" if doubt else verdict, doubt)
    values = [value for each in (first, own) for launch in each.values for value in launch]
    if doubt or verdict == "same" or not (change.ratio is None or _is_counted(own, values)):
        return row
    row = row._replace(low=None, high=None, verdict="unsure")
    if len(set(values)) == 1:
        return row._replace(verdict="same") if len(values) > 2 else row
    means = [fmean(value for launch in each.values for value in launch) for each in (first, own)]
    verdict = _direction(*means)
    if own.higher_is_better is not None:
        verdict = "faster" if (verdict == "higher") == own.higher_is_better else "slower"
    # 10 may be one in ten, which is far less evidence than a count of 10.
    unit = 100 if _PERCENT.search(own.figure.lower()) and max(values) > 1 else 1
    sides = ([[value / unit for value in launch] for launch in s.values] for s in (first, own))
    p_value = rates.of_counts(*sides)
    return row if p_value is None else row._replace(verdict=verdict, p_value=p_value)


def _is_counted(figure: Series, values: Sequence[float]) -> bool:
    """Whole numbers, or shares. A time or a speed is neither, whatever its values."""
    fits = all(value % 1 == 0 for value in values) or max(values) <= 1 or min(values) <= 0
    return fits and figure.higher_is_better is None


def _direction(reference: float | None, value: float | None) -> str:
    return "higher" if (value or 0) > (reference or 0) else "lower"


def _wrong_sessions(serving: Serving) -> Iterator[Against]:
    for level in serving.workload.concurrency:
        first: tuple[sessions.Batches, float] | None = None
        for setting in serving.settings:
            batches = sessions.under_load(setting, level)
            tally = sessions.tally(batches)
            if tally.rate is None or tally.low is None or tally.high is None:
                continue
            row = Against(setting.name, WRONG_SESSIONS, level, tally.rate)
            if first:
                row = _tested(row, first[1], sessions.test(first[0], batches))
            too_few = row.verdict == "same" and tally.high - tally.low > _SAME_RATE
            yield row._replace(verdict="unsure") if too_few else row
            first = first or (batches, tally.rate)


def _failed_runs(serving: Serving) -> Iterator[Against]:
    """Nothing where every variant fails as often."""
    launches = {
        setting.name: [
            rates.Share(sum(bool(each.failure) for each in trial.attempts), len(trial.attempts))
            for trial in setting.trials
            if trial.attempts
        ]
        for setting in serving.settings
    }
    shares = {name: truediv(*rates.pooled(found)) for name, found in launches.items() if found}
    if len(set(shares.values())) > 1:
        first, *others = shares
        yield Against(first, FAILED_RUNS, None, shares[first])
        for name in others:
            differs = shares[name] != shares[first] or 0 < shares[name] < 1
            p_value = rates.of_shares(launches[first], launches[name]) if differs else None
            yield _tested(Against(name, FAILED_RUNS, None, shares[name]), shares[first], p_value)


def _tested(row: Against, reference: float, p_value: float | None) -> Against:
    verdict = "same" if p_value is None else _direction(reference, row.value)
    return row._replace(verdict=verdict, p_value=p_value)


def _judged(
    rows: Sequence[Against], checks: Iterable[SessionChecks]
) -> tuple[tuple[Against, ...], tuple[SessionChecks, ...]]:
    """All of a run's tests of rates and counts share one allowance for a false alarm."""
    checks = [
        each._replace(verdict=_direction(each.alone.rate, each.loaded.rate))
        if each.alone and each.p_value is not None
        else each
        for each in checks
    ]
    tested: list[Against | SessionChecks] = [*rows, *checks]
    p_values = [each.p_value for each in tested if each.p_value is not None]
    doubtful = {
        p for p, real in zip(p_values, rates.significant(p_values), strict=True) if not real
    }
    rows = [row._replace(verdict="unsure") if row.p_value in doubtful else row for row in rows]
    checks = [c._replace(verdict="unsure") if c.p_value in doubtful else c for c in checks]
    return tuple(_without_speed_from_faults(rows)), tuple(checks)


def _without_speed_from_faults(rows: Sequence[Against]) -> Iterator[Against]:
    """A reply that loops or stops short changes the work, so such a variant's pace says nothing."""
    unlike = {
        (row.variant, row.concurrency)
        for row in rows
        if row.figure == WRONG_SESSIONS and row.verdict in ("higher", "lower")
    }
    for row in rows:
        if row.figure != WRONG_SESSIONS and (row.variant, row.concurrency) in unlike:
            yield row._replace(verdict="unsure", doubt=row.doubt or "the replies differ")
        else:
            yield row

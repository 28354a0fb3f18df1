"""What follows from a run of a server: figures, ratios between its settings, kernels by share."""

import re
from collections.abc import Iterable, Iterator, Sequence
from operator import truediv
from statistics import fmean, median
from typing import NamedTuple

from gpubench.contract.errors import Problem
from gpubench.contract.load import Measurement
from gpubench.results import kernel_shares, rates, sessions
from gpubench.results.answers import Agreement, agreements
from gpubench.results.kernel_shares import KernelShare, PhaseShare
from gpubench.results.load_figures import SATURATED, LoadFigures, load_figures
from gpubench.results.record import Serving, Setting
from gpubench.results.sessions import SessionChecks
from gpubench.results.statistics import Estimate, Processes, estimate, ratio

COMPARED = ("output_throughput", "median_ttft_ms", "median_tpot_ms", "p99_e2el_ms")
GOODPUT = "request_goodput"
WRONG_SESSIONS, FAILED_RUNS = "wrong sessions", "failed runs"  # figures that are shares

_RATE = re.compile(r"throughput|goodput|per_s(ec(ond)?)?$|(^|[._])[tqr]ps$")
_TIME = re.compile(r"latency|duration|(^|[._])([mun]?s|seconds|time)$")


class Series(NamedTuple):
    """One figure of one setting. Each launch is a process, and each repeat in it a sample."""

    figure: str
    concurrency: int | None  # None for a figure of the user's command
    estimate: Estimate
    doubt: str = ""  # why it gets no verdict
    warnings: tuple[str, ...] = ()  # of any of its measurements
    values: Processes = ()

    @property
    def higher_is_better(self) -> bool | None:
        """By its name; None where that does not tell."""
        name = self.figure.lower()
        return True if _RATE.search(name) else False if _TIME.search(name) else None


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


class FailedFigure(NamedTuple):
    """The median over the runs of the user's command that failed. It enters no verdict."""

    variant: str
    figure: str
    value: float
    runs: int


class VariantState(NamedTuple):
    name: str
    rounds: int  # those finished
    startup_s: float | None
    problem: Problem | None
    log: str
    passes: int  # of the user's command
    failures: int


class Findings(NamedTuple):
    reference: str  # the first variant that has figures
    variants: tuple[VariantState, ...]
    levels: tuple[LoadFigures, ...]
    ratios: tuple[Against, ...]
    answers: tuple[Agreement, ...]
    kernels: tuple[KernelShare, ...]  # over all traces
    checks: tuple[SessionChecks, ...] = ()
    failed_figures: tuple[FailedFigure, ...] = ()
    phases: tuple[PhaseShare, ...] = ()


def findings(serving: Serving) -> Findings:
    measured = {s.name: found for s in serving.settings if (found := series(serving, s))}
    reference = next(iter(measured), "")
    against = [
        _against(name, each, [] if name == reference else measured[reference])
        for name, found in measured.items()
        for each in found
    ]
    against += [*_wrong_sessions(serving), *_failed_runs(serving)]
    ratios, checks = _judged(against if len(serving.settings) > 1 else [], sessions.checks(serving))
    return Findings(
        reference,
        tuple(map(_state, serving.settings)),
        tuple(
            load_figures(setting.name, repeats, serving.workload)
            for level in serving.workload.concurrency
            for setting in serving.settings
            if (repeats := [each for launch in _launches(setting, level) for each in launch])
        ),
        ratios,
        tuple(agreements(serving)),
        kernel_shares.overall(serving.traces),
        checks,
        tuple(figure for setting in serving.settings for figure in _failed_figures(setting)),
        kernel_shares.by_phase(serving.traces),
    )


def series(serving: Serving, setting: Setting) -> list[Series]:
    return [*_of_the_load(serving, setting), *_of_the_command(setting)]


def _of_the_load(serving: Serving, setting: Setting) -> Iterator[Series]:
    for level in serving.workload.concurrency:
        launches = [
            [load_figures(setting.name, [repeat], serving.workload) for repeat in launch]
            for launch in _launches(setting, level)
        ]
        repeats = [repeat for launch in launches for repeat in launch]
        doubt = ""
        if any(repeat.failed for repeat in repeats):
            doubt = "requests failed"
        elif any(repeat.generator_busy > SATURATED for repeat in repeats):
            doubt = "the load generator may have been the limit"
        warnings = tuple(dict.fromkeys(text for repeat in repeats for text in repeat.warnings))
        for name in (*COMPARED, GOODPUT):
            values = [[v for r in rs if (v := getattr(r, name)) is not None] for rs in launches]
            if any(values):
                yield Series(name, level, estimate(values), doubt, warnings, values)


def _of_the_command(setting: Setting) -> Iterator[Series]:
    launches = [[a.figures for a in trial.attempts if not a.failure] for trial in setting.trials]
    for name in dict.fromkeys(name for launch in launches for each in launch for name in each):
        values = [[each[name] for each in launch if name in each] for launch in launches]
        yield Series(name, None, estimate(values), values=values)


def _launches(setting: Setting, level: int) -> list[list[Measurement]]:
    return [[m for m in trial.measurements if m.concurrency == level] for trial in setting.trials]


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
    p_value = rates.of_counts(first.values, own.values)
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
            if (rate := sessions.tally(batches).rate) is None:
                continue
            row = Against(setting.name, WRONG_SESSIONS, level, rate)
            yield _tested(row, first[1], sessions.test(first[0], batches)) if first else row
            first = first or (batches, rate)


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


def _failed_figures(setting: Setting) -> Iterator[FailedFigure]:
    runs = [each.figures for trial in setting.trials for each in trial.attempts if each.failure]
    for name in dict.fromkeys(name for figures in runs for name in figures):
        values = [figures[name] for figures in runs if name in figures]
        yield FailedFigure(setting.name, name, median(values), len(values))


def _state(setting: Setting) -> VariantState:
    startups = [trial.startup_s for trial in setting.trials if trial.startup_s is not None]
    broken = next((trial for trial in setting.trials if trial.problem), None)
    failures = [bool(attempt.failure) for trial in setting.trials for attempt in trial.attempts]
    return VariantState(
        setting.name,
        sum(trial.finished for trial in setting.trials),
        median(startups) if startups else None,
        broken.problem if broken else None,
        broken.log if broken else "",
        failures.count(False),
        failures.count(True),
    )


def versions(serving: Serving) -> dict[str, str]:
    """By package. Where its launches differ in one, all of its versions are named."""
    found: dict[str, dict[str, None]] = {}
    for trial in (trial for setting in serving.settings for trial in setting.trials):
        for name, version in trial.versions.items():
            found.setdefault(name, {})[version] = None
    return {name: " and ".join(each) for name, each in sorted(found.items())}

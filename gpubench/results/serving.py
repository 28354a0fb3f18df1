"""What follows from a run of a server: figures, ratios between its settings, kernels by share."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from gpubench.contract.errors import Problem
from gpubench.results import kernel_shares, verdicts
from gpubench.results.answers import Agreement, agreements
from gpubench.results.kernel_shares import KernelShare, PhaseShare
from gpubench.results.load_figures import LoadFigures, load_figures
from gpubench.results.record import Serving, Setting
from gpubench.results.series import launches_at, series
from gpubench.results.sessions import SessionChecks
from gpubench.results.verdicts import Against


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
    ratios, checks = verdicts.judge(serving, measured)
    return Findings(
        reference,
        tuple(map(_state, serving.settings)),
        tuple(
            load_figures(setting.name, repeats, serving.workload)
            for level in serving.workload.concurrency
            for setting in serving.settings
            if (repeats := [each for launch in launches_at(setting, level) for each in launch])
        ),
        ratios,
        tuple(agreements(serving)),
        kernel_shares.overall(serving.traces),
        checks,
        tuple(figure for setting in serving.settings for figure in _failed_figures(setting)),
        kernel_shares.by_phase(serving.traces),
    )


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

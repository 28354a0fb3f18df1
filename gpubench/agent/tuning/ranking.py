"""Which of a bench's results rank the points, and what each of those costs."""

from collections.abc import Mapping
from statistics import median
from typing import Any, NamedTuple

from gpubench.contract.tuning import Criterion, RankedBy

_TIME = ""  # in place of a rate's unit


class BenchResult(NamedTuple):
    costs: dict[str, float]  # by unit, the time first
    failed: bool
    reason: str  # why it has none
    baseline: bool
    on_gpu: bool


def positive(value: object) -> float:
    return float(value) if isinstance(value, (int, float)) and 0 < value < 1e30 else 0.0


def result_in(report: Mapping[str, Any]) -> BenchResult:
    """Any program can write these lines, so nothing about them is taken on trust."""
    status, rates, costs = report.get("status"), report.get("rates"), {}
    figures = {_TIME: report.get("samples_us"), **(rates if isinstance(rates, dict) else {})}
    for unit, given in figures.items() if status == "passed" else ():
        samples = [positive(sample) for sample in given] if isinstance(given, list) else []
        if samples and all(samples):
            costs[unit] = median(samples) if unit == _TIME else 1 / median(samples)
    reason = str(report.get("reason") or "it has no figure like the others")
    baseline, on_gpu = report.get("baseline") is True, report.get("on") == "gpu"
    return BenchResult(costs, status == "failed", reason, baseline, on_gpu)


def ranking_among(results: Mapping[Criterion, BenchResult], chosen: bool) -> RankedBy:
    """Unless the user has `chosen` variants, those that are there to be beaten are left out.

    A mean needs one unit: that of the times, or without any that of the first rate.
    """
    timed = [subject for subject, result in results.items() if result.costs]
    if not chosen:
        timed = [subject for subject in timed if results[subject].on_gpu] or timed
        timed = [subject for subject in timed if not results[subject].baseline] or timed
    units = [unit for subject in timed for unit in results[subject].costs]
    unit = _TIME if _TIME in units or not units else units[0]
    return RankedBy(tuple(subject for subject in timed if unit in results[subject].costs), unit)

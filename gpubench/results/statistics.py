"""Figures and verdicts from samples that are grouped by the process that took them.

Samples of one process agree with each other better than processes do, so an interval drawn from
the samples alone calls identical code faster or slower. Here each process counts once.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

Processes = Sequence[Sequence[float]]
Verdict = Literal["faster", "slower", "same", "unsure"]

CONFIDENCE = 0.99
# The whole interval must lie beyond this. Excluding 1 is not enough: a short kernel's medians fall
# on the timer's ticks, and agree by chance more often than Student's t allows for.
LEAST_EFFECT = 0.01
# "same" rules out any change larger than this.
SAME_WITHIN = 0.02

# Student's t for a two-sided 99% interval, by degrees of freedom.
_T_TABLE = (
    (1, 63.657),
    (2, 9.925),
    (3, 5.841),
    (4, 4.604),
    (5, 4.032),
    (6, 3.707),
    (8, 3.355),
    (10, 3.169),
    (15, 2.947),
    (30, 2.750),
    (math.inf, 2.576),
)


class Summary(NamedTuple):
    median: float
    """The median of the processes' medians."""
    spread: float
    """Half the samples' interquartile range or half the range of the processes' medians, whichever
    is larger, as a fraction of `median`. It is 0 for a single sample, where it says nothing."""
    samples: int
    processes: int


class Estimate(NamedTuple):
    """A figure and its doubt, for results that come without their samples."""

    value: float
    deviation: float
    """The standard deviation of `value`, as a fraction of it."""
    observations: int
    """How many values `deviation` rests on. Under two, it is unknown."""


class Ratio(NamedTuple):
    ratio: float | None
    """b / a; None unless both are positive."""
    low: float | None
    """With `high`, the 99% interval; None if either side's spread is unknown."""
    high: float | None
    verdict: Verdict
    """Of b against a. "faster" means better, whichever way that is."""


def summarize(processes: Processes) -> Summary:
    """Processes without samples are left out; it is a ValueError if that is all of them."""
    medians = _medians(processes)
    pooled = sorted(sample for samples in processes for sample in samples)
    median = _quantile(medians, 0.5)
    width = max(_quantile(pooled, 0.75) - _quantile(pooled, 0.25), medians[-1] - medians[0])
    return Summary(median, width / 2 / abs(median) if median else 0.0, len(pooled), len(medians))


def estimate(processes: Processes) -> Estimate:
    """From several processes, the standard error of their medians.

    A lone process cannot show how another would differ, so its doubt is its samples' whole
    deviation, which more samples do not shrink.
    """
    medians = _medians(processes)
    median = _quantile(medians, 0.5)
    if len(medians) > 1:
        return Estimate(median, _deviation(medians) / math.sqrt(len(medians)), len(medians))
    samples = [sample for samples in processes for sample in samples]
    return Estimate(median, _deviation(samples), len(samples))


def ratio(
    a: Processes | Estimate, b: Processes | Estimate, *, higher_is_better: bool = False
) -> Ratio:
    """Compares b with a, by Welch's interval on the logarithm of their ratio."""
    first, second = (side if isinstance(side, Estimate) else estimate(side) for side in (a, b))
    if first.value <= 0 or second.value <= 0:
        return Ratio(None, None, None, "unsure")
    change = second.value / first.value
    if min(first.observations, second.observations) < 2:
        return Ratio(change, None, None, "unsure")

    margin = math.exp(_half_width(first, second))
    low, high = change / margin, change * margin
    verdict: Verdict = "unsure"
    if low > 1 + LEAST_EFFECT or high < 1 - LEAST_EFFECT:
        verdict = "faster" if (change > 1) == higher_is_better else "slower"
    elif low >= 1 - SAME_WITHIN and high <= 1 + SAME_WITHIN:
        verdict = "same"
    return Ratio(change, low, high, verdict)


def _half_width(*sides: Estimate) -> float:
    variance = sum(side.deviation**2 for side in sides)
    if not variance:
        return 0.0
    freedom = 1 / sum((s.deviation**2 / variance) ** 2 / (s.observations - 1) for s in sides)
    # Capped where the interval has long since said nothing, so that it stays a finite number.
    return min(_student_t(freedom) * math.sqrt(variance), 100.0)


def _student_t(freedom: float) -> float:
    """Its logarithm is close to linear in 1 / freedom, and errs wide between the table's rows."""
    (few, wide), (many, narrow) = next(rows for rows in pairwise(_T_TABLE) if freedom <= rows[1][0])
    position = (1 / few - 1 / freedom) / (1 / few - 1 / many)
    return wide * math.pow(narrow / wide, position)


def _medians(processes: Processes) -> list[float]:
    medians = sorted(_quantile(sorted(samples), 0.5) for samples in processes if samples)
    if not medians:
        raise ValueError("there are no samples")
    return medians


def _quantile(ordered: Sequence[float], fraction: float) -> float:
    position = fraction * (len(ordered) - 1)
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + (above - below) * (position % 1)


def _deviation(values: Sequence[float]) -> float:
    """The standard deviation as a fraction of the mean."""
    mean = math.fsum(values) / len(values)
    if len(values) < 2 or not mean:
        return 0.0
    return math.sqrt(math.fsum((v / mean - 1) ** 2 for v in values) / (len(values) - 1))

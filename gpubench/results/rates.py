"""Tests for rates and counts. These are often 0, so the ratio of two says nothing."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import NormalDist, fmean
from typing import NamedTuple

from gpubench.results.statistics import CONFIDENCE, Processes

_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
# Square roots of small counts are only roughly normal, and the test would raise a few more alarms.
_ALLOWANCE = 2


class Share(NamedTuple):
    hits: int
    total: int


def pooled(batches: Sequence[Share]) -> Share:
    return Share(sum(each.hits for each in batches), sum(each.total for each in batches))


def interval(batches: Sequence[Share]) -> tuple[float, float]:
    """Wilson's, which holds at 0 and at 1 too."""
    count, total = _effective(batches, _clustering(batches))
    centre = count + _Z**2 / 2
    margin = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4)
    low, high = ((centre + sign * margin) / (total + _Z**2) for sign in (-1, 1))
    return low if count else 0.0, high if count < total else 1.0


def of_shares(a: Sequence[Share], b: Sequence[Share]) -> float:
    """The two-sided p-value of Fisher's exact test."""
    factor = _clustering(a, b)
    first, second = _effective(a, factor), _effective(b, factor)
    both = first.hits + second.hits

    def weight(count: int) -> float:
        return _log_comb(first.total, count) + _log_comb(second.total, both - count)

    seen, whole = weight(first.hits), _log_comb(first.total + second.total, both)
    possible = map(weight, range(max(0, both - second.total), min(both, first.total) + 1))
    return min(1.0, sum(math.exp(each - whole) for each in possible if each <= seen + 1e-7))


def of_counts(a: Processes, b: Processes) -> float | None:
    """The two-sided p-value for a count or rate that each run reports; None from one run each.

    It is Student's test on square roots, whose spread does not depend on a count's size. A launch
    counts once, as in `statistics`. Runs that agree exactly may do so by chance, so the spread is
    at least that of rounding to the figure's smallest step.
    """
    values = sorted({0.0, *(value for side in (a, b) for launch in side for value in launch)})
    if set(values) <= {0, 1}:
        flags = ([Share(round(sum(runs)), len(runs)) for runs in side if runs] for side in (a, b))
        return of_shares(*flags)
    whole = all(value % 1 == 0 for value in values)
    step = 1.0 if whole else min(high - low for low, high in pairwise(values))

    def scaled(value: float) -> float:
        return value / step if values[0] < 0 else math.sqrt(value / step + 3 / 8)

    sides = [[runs for runs in side if runs] for side in (a, b)]
    if min(map(len, sides)) == 1:
        sides = [[[value] for runs in side for value in runs] for side in sides]
    first, second = ([fmean(map(scaled, runs)) for runs in side] for side in sides)
    if (freedom := len(first) + len(second) - 2) < 1:
        return None
    squares = sum((each - fmean(side)) ** 2 for side in (first, second) for each in side)
    middle = fmean(value for side in sides for runs in side for value in runs)
    rounding = (scaled(middle + step) - scaled(middle)) ** 2 / 12 / len(sides[0][0])
    variance = max(squares / freedom, rounding) * (1 / len(first) + 1 / len(second))
    t = abs(fmean(first) - fmean(second)) / math.sqrt(variance)
    return min(1.0, _ALLOWANCE * _beyond(t, freedom))


def significant(p_values: Sequence[float]) -> list[bool]:
    """By Holm's method: the chance that any of them is a false alarm is 1 - CONFIDENCE at most."""
    bar = 0.0
    for rank, p in enumerate(sorted(p_values)):
        if p > (allowed := (1 - CONFIDENCE) / (len(p_values) - rank)):
            break
        bar = allowed
    return [p <= bar for p in p_values]


def _clustering(*sides: Sequence[Share]) -> float:
    """Failures that come in bursts are less evidence than their number, by this factor.

    It is Pearson's dispersion between batches, where that is clearly more than chance gives.
    """
    squares, freedom = 0.0, 0
    for side in sides:
        count, total = pooled(side)
        if 0 < count < total:
            rate, batches = count / total, [each for each in side if each.total]
            squares += sum((c - n * rate) ** 2 / (n * rate * (1 - rate)) for c, n in batches)
            freedom += len(batches) - 1
    clear = freedom and squares > freedom + 3 * math.sqrt(2 * freedom)
    return squares / freedom if clear else 1.0


def _effective(batches: Sequence[Share], factor: float) -> Share:
    count, total = pooled(batches)
    return Share(round(count / factor), max(1, round(total / factor)))


def _log_comb(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _beyond(t: float, freedom: int) -> float:
    """The chance that Student's t lies further from 0. Its series is finite."""
    angle, odd = math.atan(t / math.sqrt(freedom)), freedom % 2
    term, series = math.cos(angle) if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    within = math.sin(angle) * series
    return max(0.0, 1 - (2 / math.pi * (angle + within) if odd else within))

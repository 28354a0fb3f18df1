"""Finds the size in a case's name, such as `batch=1 S=1024`, `sort/4096` or `copy n=2^20`."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from gpubench.render.report.layout import grouped

_NUMBER = re.compile(
    r"(?<![^\s/,])(?:(?P<name>[^\s/,=:]+)[=:])?"
    r"(?:2\^(?P<power>\d{1,2})|(?P<value>\d+(?:\.\d+)?(?:e[-+]?\d+)?))(?![^\s/,])"
)


class Sized(NamedTuple):
    rest: str  # the name without its size, which the cases of one plot share
    axis: str
    size: float


def sizes(cases: Iterable[str]) -> dict[str, Sized]:
    """Of the numbers in the names, the size is the one with the longest sweep, or the largest.

    A sweep is cases that differ in that number alone. A case that is in none is left out.
    """
    readings = [(case, each) for case in dict.fromkeys(cases) for each in _readings(case)]
    sweeps = grouped(readings, lambda reading: reading[1][:2]).values()
    axes = grouped(sweeps, lambda sweep: sweep[0][1].axis).values()
    found: dict[str, Sized] = {}
    for axis in sorted(axes, key=lambda own: max(map(_extent, own)), reverse=True):
        for sweep in sorted(axis, key=len, reverse=True):
            free = {case: sized for case, sized in sweep if case not in found}
            if len({sized.size for sized in free.values()}) > 1:
                found |= free
    return found


def _readings(case: str) -> Iterable[Sized]:
    for match in _NUMBER.finditer(case):
        size = 2.0 ** int(match["power"]) if match["power"] else float(match["value"])
        before, after = case[: match.start()], case[match.end() :]
        rest = before[:-1] + after if match["name"] or not after else f"{before}…{after}"
        if 0 < size < math.inf:
            yield Sized(rest.strip(" /,"), match["name"] or "size", size)


def _extent(sweep: list[tuple[str, Sized]]) -> tuple[int, float]:
    return len(sweep), max(sized.size for _, sized in sweep)

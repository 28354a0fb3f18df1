"""The units in which benchmarks print times and rates."""

import re
from typing import Optional

MICROSECONDS = {"ns": 1e-3, "us": 1.0, "µs": 1.0, "ms": 1e3, "s": 1e6}
GB_PER_S, TFLOP_PER_S = "GB/s", "TFLOP/s"

_SHORT = {"nano": "n", "micro": "u", "milli": "m", "\u03bc": "u"}
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
_PER_SECOND = r"(?:/s|/sec|/second| per second|ps)"


def microseconds(unit: str) -> Optional[float]:
    """How many there are in one `unit`, such as ms, msec or milliseconds. None if it is no time."""
    match = re.fullmatch(r"(\w*?)s(?:ecs?|econds?)?", unit.strip().lower())
    return MICROSECONDS.get(_SHORT.get(match[1], match[1]) + "s") if match else None


def rate(unit: str) -> Optional[tuple[str, float]]:
    """The unit that it is shown in, and how many of those it is. None if it is no rate.

    Bandwidths and floating-point rates each have one unit, so that any two compare.
    """
    unit = unit.strip()
    if match := re.fullmatch(rf"([kKMGTP]?)(i?)B(?:ytes?)?{_PER_SECOND}", unit):
        return GB_PER_S, (1024 if match[2] else 1000) ** _POWERS[match[1].lower()] / 1e9
    if match := re.fullmatch(rf"([kmgtp]?)flops?{_PER_SECOND}?", unit.lower()):
        return TFLOP_PER_S, 1000 ** _POWERS[match[1]] / 1e12
    is_rate = re.fullmatch(
        r".+(?:/s|/sec|/second| per second)|[kmgtp]?(?:ops|hz|bps)|[fqr]ps", unit.lower()
    )
    return (unit, 1.0) if is_rate else None

"""Quantities as users write them, in files and in flags. A ValueError says what was expected."""

import re

from gpubench.contract.arch import Arch

_SECONDS = {"": 1.0, "ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}
_BYTES = {"b": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgt", 1)
    for ending, base in (("", 1024), ("ib", 1024), ("b", 1000))
}


def _quantity(text: str, units: dict[str, float] | dict[str, int], expected: str) -> float:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+) *([a-z%]*)", text.strip().lower())
    if not match or match[2] not in units:
        raise ValueError(expected)
    return float(match[1]) * units[match[2]]


def seconds(text: str) -> float:
    expected = "a duration such as 90s, 45m or 2h"
    if value := _quantity(text, _SECONDS, expected):
        return value
    raise ValueError(expected)


def size(text: str) -> int:
    """A bare number other than 0 is refused: it could be meant as bytes, MiB or GiB."""
    return 0 if text == "0" else int(_quantity(text, _BYTES, "a size such as 512MiB or 4GiB"))


def fraction(text: str) -> float:
    expected = "a share above 0 and up to 100%, such as 5% or 0.05"
    if 0 < (value := _quantity(text, {"": 1.0, "%": 0.01}, expected)) <= 1:
        return value
    raise ValueError(expected)


def count_or_all(text: str) -> int | None:
    """None is all."""
    if text != "all" and not text.isdecimal():
        raise ValueError("a number, or all")
    return None if text == "all" else int(text)


def architectures(text: str) -> tuple[str, ...]:
    names = text.replace(",", " ").split()
    # sm_10 and sm_12 are older than any CUDA in use, and one digit short of today's cards.
    if not names or not all(arch and arch.number >= 20 for arch in map(Arch.parse, names)):
        raise ValueError("an architecture such as sm_90, sm_120, sm_120a or sm_120f")
    return tuple(names)

"""How the cases of two files are recognised as the same."""

import re

# How long Google Benchmark runs a case, which it appends to the name. It is the same case.
_HOW_LONG = re.compile(r"/(?:min_time|min_warmup_time|iterations|repeats):[^/ ]+")
_AXIS_BEGINS = re.compile(r" (?=[^ =]+=|#\d+$)")
_POWER_OF_TWO = re.compile(r"(?<==)2\^(\d{1,3})$")


def identity(name: str) -> tuple[str, ...]:
    """Equal for two spellings of a case: nvbench writes 64 as 2^6, and its axes in any order."""
    head, *axes = _AXIS_BEGINS.split(_HOW_LONG.sub("", name))
    return (head, *sorted(_POWER_OF_TWO.sub(lambda n: str(2 ** int(n[1])), axis) for axis in axes))


def on_card(name: str, card: str) -> str:
    """An nvbench case's name with this as its first axis, in place of any that it has."""
    head, *axes = _AXIS_BEGINS.split(name)
    return " ".join([head, f"Device={card}", *(a for a in axes if not a.startswith("Device="))])

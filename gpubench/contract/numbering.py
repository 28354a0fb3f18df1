"""Tells apart cases that have the same name."""

from collections import Counter
from collections.abc import Sequence


def numbered(names: Sequence[str]) -> list[str]:
    """A name that occurs more than once gets `#1`, `#2` and so on, so that none is lost."""
    totals, seen, unique = Counter(names), Counter[str](), []
    for name in names:
        candidate = name
        while candidate in totals and totals[name] > 1:
            seen[name] += 1
            candidate = f"{name} #{seen[name]}"
        unique.append(candidate)
    return unique

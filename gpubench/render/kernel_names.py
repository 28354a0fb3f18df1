"""C++ names of kernels, which templates can make thousands of characters long."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby, zip_longest

_LONG, _START = 300, 160


def abridged(names: Iterable[str]) -> dict[str, str]:
    """A long name keeps its start, and the arguments that tell it from its template's others."""
    templates: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        templates.setdefault(name.partition("<")[0], []).append(name)
    found = {}
    for instances in templates.values():
        pieces = [re.split("(?<=[<,])", name) for name in instances]
        differs = [len(set(alike)) > 1 for alike in zip_longest(*pieces)]
        for name, own in zip(instances, pieces, strict=True):
            found[name] = name if len(name) <= _LONG else _abridged(own, differs)
    return found


def _abridged(pieces: Sequence[str], differs: Sequence[bool]) -> str:
    ends = accumulate(map(len, pieces))
    kept = [not at or end <= _START or differs[at] for at, end in enumerate(ends)]
    runs = groupby(zip(kept, pieces, strict=True), key=lambda pair: pair[0])
    return "".join("".join(piece for _, piece in run) if keep else "…" for keep, run in runs)

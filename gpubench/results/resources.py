"""What kernels take of a card, in one build beside another."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from gpubench.contract.build import Kernel


class ResourceChange(NamedTuple):
    old: Kernel | None  # None for a kernel that is new
    new: Kernel | None  # None for one that is gone

    @property
    def kernel(self) -> Kernel:
        known = self.new or self.old
        assert known
        return known


def changes(old: Sequence[Kernel], new: Sequence[Kernel]) -> tuple[ResourceChange, ...]:
    """A kernel is new or gone only if both builds had its source, for its architecture."""
    if not all(kernel.source for kernel in (*old, *new)):  # a run of 0.1.0 names none
        old, new = ([kernel._replace(source="") for kernel in side] for side in (old, new))
    shared = {(k.source, k.arch) for k in old} & {(k.source, k.arch) for k in new}
    found = between(old, new, {arch for _, arch in shared})
    return tuple(
        change
        for change in found
        if all(change) or (change.kernel.source and _file(change.kernel) in shared)
    )


def between(
    old: Iterable[Kernel], new: Iterable[Kernel], archs: Collection[str]
) -> Iterator[ResourceChange]:
    """Overloads share a name, so those that are as they were are set aside first."""
    before, after = _by_name(old), _by_name(new)
    for key in sorted(before.keys() | after.keys()):
        gone, come = sorted(before[key] - after[key]), sorted(after[key] - before[key])
        pairs = (ResourceChange(*pair) for pair in zip_longest(gone, come))
        yield from (change for change in pairs if change.kernel.arch in archs)


def _file(kernel: Kernel) -> tuple[str, str]:
    return kernel.source, kernel.arch


def _by_name(kernels: Iterable[Kernel]) -> dict[tuple[str, ...], set[Kernel]]:
    groups: dict[tuple[str, ...], set[Kernel]] = defaultdict(set)
    for kernel in kernels:
        groups[kernel.source, kernel.name, kernel.arch].add(kernel)
    return groups

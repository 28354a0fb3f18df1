"""Sets a build's kernels beside those of the last `build` on that host.

The laptop remembers them, so that other commands' builds in between hide nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gpubench.contract.build import Built, Kernel
from gpubench.results.resources import ResourceChange, between
from gpubench.storage import stored
from gpubench.workflows.hosts.remote import Remote


class Resources(NamedTuple):
    listed: tuple[Kernel, ...] = ()  # those that were asked for, or have nothing to be set beside
    changes: tuple[ResourceChange, ...] = ()
    unchanged: bool = False  # kernels were compiled again, and none differs
    unfolded: bool = False  # those of libraries were asked for too


class _LastBuilt(NamedTuple):
    kernels: dict[str, tuple[Kernel, ...]]  # by target and source, for every architecture so far


def since_last_build(
    remote: Remote, steps: Sequence[Built], archs: Sequence[str], named: bool, every: bool
) -> Resources:
    record = remote.project.state / "resources" / f"{remote.host.name}.json"
    last = (stored.load_cached(record, _LastBuilt) or _LastBuilt({})).kernels
    now, compared = dict(last), False
    listed: list[Kernel] = []
    changes: list[ResourceChange] = []
    for step in sorted((step for step in steps if step.step != "link"), key=lambda s: s.name):
        key, new = f"{step.target} {step.name}", step.sourced_kernels
        old, built = last.get(key, ()), {kernel.arch for kernel in new} or set(archs)
        known = built & {kernel.arch for kernel in old}
        changes += between(old, new, known)
        listed += (
            k for k in sorted(new) if named or every or (step.reason and k.arch not in known)
        )
        compared = compared or bool(step.reason and known)
        if kept := (*(kernel for kernel in old if kernel.arch not in built), *new):
            now[key] = kept
        else:
            now.pop(key, None)
    if now != last:
        stored.save(record, _LastBuilt(now))
    return Resources(tuple(listed), tuple(changes), compared and not changes, every)

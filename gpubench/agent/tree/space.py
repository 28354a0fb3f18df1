"""Bounds the old trees that a host stores, and gives them up first when its disk is short."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from gpubench.agent.process import running
from gpubench.agent.tree.contents import Contents
from gpubench.agent.tree.kept import Keeper
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract.errors import HostError
from gpubench.contract.manifest import size_of
from gpubench.storage import locks


class Allowance(NamedTuple):
    """For the snapshots that nothing uses, and the contents that only they have."""

    snapshots: int
    bytes: int


# Eviction reads every listing, so it waits for a batch instead of running at each sync.
_EVICT_ABOVE, _EVICT_TO = Allowance(12, 128 << 20), Allowance(5, 96 << 20)
NOTHING_OLD = Allowance(0, 0)
# A disk is short below a tenth of its size, or this much if that is less.
_COMFORTABLE_BYTES = 2 << 30


def tree_lock(state: Path, waiter: locks.Waiter) -> locks.Lock:
    """Whoever changes contents or snapshots holds it."""
    lock = locks.wait_for(state / "tree.lock", waiter)
    lock.sign("a sync")
    return lock


def is_short(state: Path, needed: int = 0) -> bool:
    disk = shutil.disk_usage(state)
    return bool(disk.total) and disk.free - needed < min(disk.total // 10, _COMFORTABLE_BYTES)


def fits(state: Path, needed: int) -> bool:
    disk = shutil.disk_usage(state)
    return not disk.total or disk.free >= needed  # some network file systems report no size


def make_room(state: Path, needed: int, waiter: locks.Waiter, keeper: Keeper) -> None:
    """Gives up all old trees, if writing `needed` bytes would leave the disk short."""
    if is_short(state, needed):
        contents = Contents(state)
        with tree_lock(state, waiter), contents.opened():
            evict(state, contents, NOTHING_OLD, keeper)


def require(state: Path, needed: int, purpose: str) -> None:
    """Finding out by filling the disk would hurt whatever else writes to it."""
    if not fits(state, needed):
        raise HostError(
            f"no space for the {needed / (1 << 20):,.1f} MiB that {purpose}",
            where=str(state.parent),
            evidence=f"{shutil.disk_usage(state).free / (1 << 20):,.1f} MiB is free",
            fix="free some space, as `gpubench clean` does, or leave files out with `exclude`",
        )


def bound(current: Snapshot, contents: Contents, keeper: Keeper) -> None:
    """The caller holds the tree lock, and has opened `contents`."""
    old = contents.entries.difference(current.require().values())
    count = len(Snapshot.all(current.state))
    if count > _EVICT_ABOVE.snapshots or sum(map(size_of, old)) > _EVICT_ABOVE.bytes:
        evict(current.state, contents, _EVICT_TO, keeper)


def evict(
    state: Path,
    contents: Contents,
    allowance: Allowance,
    keeper: Keeper,
    spared: Collection[str] = (),
    entries: Collection[str] = (),
) -> None:
    """Keeps the latest that fit, the `spared` trees and those `entries`.

    The caller holds the tree lock, and has opened `contents`.
    """
    with unused_snapshots(state, spared) as (unused, wanted):
        wanted.update(entries)
        count, size = allowance
        for snapshot in unused:
            own = set((snapshot.manifest() or {}).values()) - wanted if count else set()
            own_size = sum(map(size_of, own))
            if count and snapshot.manifest() and own_size <= size:
                wanted |= own
                count, size = count - 1, size - own_size
            else:
                snapshot.remove(keeper)
        contents.keep_only(wanted)


@contextmanager
def unused_snapshots(
    state: Path, spared: Collection[str] = ()
) -> Iterator[tuple[list[Snapshot], set[str]]]:
    """Those that can go, latest first and locked; and the entries that the others need."""
    unused: list[Snapshot] = []
    wanted: set[str] = set()
    occupied = {running.link(pid, "cwd") + "/" for pid in running.pids()}
    with ExitStack() as held:
        for snapshot in Snapshot.all(state):
            # An earlier release's server runs in its snapshot, and may have lost its supervisor.
            inside = os.path.join(snapshot.path.resolve(), "")
            needed = snapshot.tree in spared or any(cwd.startswith(inside) for cwd in occupied)
            if not needed and (lock := snapshot.lock_if_unused()):
                held.enter_context(lock)
                unused.append(snapshot)
            else:
                wanted.update((snapshot.manifest() or {}).values())
        yield unused, wanted

"""Where programs run: real copies of a tree, at paths that stay the same from edit to edit."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from gpubench.agent.environment import ALLOCATION
from gpubench.agent.tree import claims, dates
from gpubench.agent.tree.checkout import Checkout
from gpubench.agent.tree.kept import Keeper
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract.events import Note
from gpubench.contract.manifest import folders_of
from gpubench.contract.sync import Ledger
from gpubench.storage import locks, stored
from gpubench.storage.removal import let_in, remove

_MOST_IDLE = 8
_MOST_NAMED = 3
_CACHES = {"__pycache__", ".pytest_cache"}


class Workspace(Checkout):
    def __init__(self, state: Path, name: str, dated: bool = True) -> None:
        """Without `dated`, only a file that changes here gets a new date: see dates.py."""
        root = state / "workspaces" / name
        self._ledger, self._claims = root.with_suffix(".json"), root.with_suffix(".claims")
        self.built = root.with_suffix(".built")  # for build folders, which go with it
        self._earliest_ns: dict[str, int] = {}
        self._dated = dated
        records = (self._ledger, dates.record_of(state)) if dated else (self._ledger,)
        super().__init__(root, state, f"workspace-{name}", records)

    @classmethod
    def all(cls, state: Path) -> list["Workspace"]:
        """The one that was used last comes first."""
        found = sorted(state.glob("workspaces/*.claims"), key=os.path.getmtime, reverse=True)
        return [cls(state, each.stem) for each in found]

    def in_use(self, but: tuple[Path, ...] = ()) -> bool:
        return claims.any_live(self._claims, but)

    def claim(self, supervisor_lock: Path) -> Path:
        """The caller holds `claiming`. Returns the claim."""
        return claims.add(self._claims, visible_lock(supervisor_lock))

    def fill(self, snapshot: Snapshot, waiter: locks.Waiter) -> None:
        """Undoes what programs did to tracked files. Their other files stay, as in a checkout."""
        keeper = Keeper(self._state)
        if self._seal.holds(snapshot):
            return
        if self.root.is_symlink() or (self.root.exists() and not self._has_ledger()):
            self.clear(keeper)
        self.root.mkdir(parents=True, exist_ok=True)
        if self._dated:
            self._earliest_ns = dates.advance(self._state, snapshot.require(), waiter)
        self._update(snapshot, waiter, keeper)
        for kept in keeper.kept[:_MOST_NAMED]:
            waiter.emit(Note(f"kept the host's {kept.path} as {kept.moved_to}"))
        if more := len(keeper.kept[_MOST_NAMED:]):
            waiter.emit(Note(f"kept {more:,} more beside them"))
        keeper.warn_if_large(waiter.emit)

    def written_since(self, snapshot: Snapshot, since_ns: int) -> list[str]:
        """The untracked files and folders that programs have written beside tracked ones."""
        manifest, found = snapshot.require(), []
        folders = set(folders_of(manifest))
        for folder in folders:
            with suppress(OSError):
                if (self.root / folder).stat().st_ctime_ns >= since_ns:
                    names = set(os.listdir(self.root / folder)) - _CACHES
                    paths = (os.path.join(folder, name) for name in names)
                    others = (p for p in paths if p not in manifest and p not in folders)
                    found += [p for p in others if (self.root / p).lstat().st_ctime_ns >= since_ns]
        return sorted(p for p in found if not _is_empty_folder(self.root / p))

    def clear(self, keeper: Keeper) -> None:
        """Deletes the tree's files, and keeps aside what programs wrote."""
        if not self.root.is_symlink():
            self.empty(keeper)
            for folder, _, files in os.walk(self.root, topdown=False):
                with suppress(OSError):
                    if os.path.basename(folder) in _CACHES:
                        remove(Path(folder))
                    elif not files:
                        os.rmdir(folder)
        if os.path.lexists(self.root):
            keeper.keep(self._state, str(self.root.relative_to(self._state)))
        self._ledger.unlink(missing_ok=True)

    def remove(self, keeper: Keeper) -> None:
        """The caller holds `claiming`, and has seen that it is not in use."""
        self.clear(keeper)
        remove(self.built)
        remove(self._claims)

    def _has_ledger(self) -> bool:
        return stored.load_cached(self._ledger, Ledger) is not None

    def _load_ledger(self) -> Ledger:
        return stored.load_cached(self._ledger, Ledger) or Ledger(self._recognised(), {})

    def _save_ledger(self, ledger: Ledger) -> None:
        stored.save(self._ledger, ledger)

    def _finish(self, unchanged: dict[str, os.stat_result]) -> Iterable[str]:
        touched = []
        for path, status in unchanged.items():
            read_only = not status.st_mode & stat.S_IWUSR
            outdated = status.st_mtime_ns < self._earliest_ns.get(path, 0)
            if read_only:
                let_in(self.root / path)
            if outdated:
                os.utime(self.root / path)
            if read_only or outdated:
                touched.append(path)
        return touched


def visible_lock(supervisor_lock: Path) -> Path:
    """Inside an allocation, one that Slurm answers for: other nodes may not see a file lock."""
    allocation = os.environ.get(ALLOCATION)
    return Path(allocation, supervisor_lock.name) if allocation else supervisor_lock


def claiming(state: Path, waiter: locks.Waiter) -> locks.Lock:
    """Whoever claims or removes a workspace holds it."""
    return locks.wait_for(state / "workspaces.lock", waiter)


@contextmanager
def borrowed(
    snapshot: Snapshot,
    waiter: locks.Waiter,
    supervisor_lock: Path,
    prefix: str = "job",
    dated: bool = True,
) -> Iterator[Workspace]:
    """The first that is free of those named PREFIX-0, PREFIX-1 and so on, holding that tree."""
    with claiming(snapshot.state, waiter):
        for number in count():
            workspace = Workspace(snapshot.state, f"{prefix}-{number}", dated)
            # Claiming before looking keeps apart two nodes that do not share their locks.
            claim = workspace.claim(supervisor_lock)
            if not workspace.in_use(but=(claim,)):
                break
            claim.unlink()
    try:
        workspace.fill(snapshot, waiter)
        yield workspace
    finally:
        claim.unlink(missing_ok=True)


def remove_idle(
    state: Path, waiter: locks.Waiter, keeper: Keeper, leaving: int = _MOST_IDLE
) -> None:
    """All but the `leaving` that were used last."""
    if len(list(state.glob("workspaces/*.claims"))) > leaving:
        with claiming(state, waiter):
            for workspace in [w for w in Workspace.all(state) if not w.in_use()][leaving:]:
                workspace.remove(keeper)


def _is_empty_folder(path: Path) -> bool:
    with suppress(OSError):
        return not os.listdir(path)
    return False

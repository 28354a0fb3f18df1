"""A folder of real files that is brought to a tree: the mirror, or a workspace.

Its ledger says which files gpubench wrote. Only those are ever deleted or overwritten.
"""

import os
import stat
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.agent.tree import space
from gpubench.agent.tree.contents import Contents
from gpubench.agent.tree.kept import Keeper
from gpubench.agent.tree.seal import Seal
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract.manifest import (
    Changes,
    Manifest,
    content_of,
    difference,
    folders_of,
    is_executable,
    size_of,
)
from gpubench.contract.sync import Ledger
from gpubench.storage import locks
from gpubench.storage.hashing import Hasher
from gpubench.storage.removal import drop_bytecode, let_in
from gpubench.storage.scratch import scratch_folder

# In the ledger: the host already had this file, so its content is not ours to destroy.
ADOPTED = ""
# In a survey: a folder is there, or something else that is no plain file that we can read.
_FOLDER, _OTHER = "/", "?"


class Update(NamedTuple):
    changes: Changes = Changes()
    restored: tuple[str, ...] = ()  # of those changes, the ones that undo an edit made on the host
    foreign: tuple[str, ...] = ()  # of those changes, the ones whose present content must be kept


class _Survey(NamedTuple):
    entries: Manifest  # paths with nothing there are left out
    statuses: dict[str, os.stat_result]
    began_ns: int


class Checkout(ABC):
    def __init__(
        self, root: Path, state: Path, name: str, records: Iterable[Path], own: bool = True
    ) -> None:
        """Not `own` is the user's checkout, which is read as the laptop reads it: through links."""
        self.root, self._state, self._own = root, state, own
        self._hashes = state / "hashes" / f"{name}.json"
        self._records = tuple(records)
        self._seal = Seal(root, self._hashes, self._records)

    @abstractmethod
    def _load_ledger(self) -> Ledger: ...

    @abstractmethod
    def _save_ledger(self, ledger: Ledger) -> None: ...

    def compare(self, manifest: Manifest) -> Update:
        """What `update` would do."""
        ledger = self._load_ledger()
        found = self._survey({**ledger.written, **ledger.writing, **manifest}).entries
        return _plan(manifest, _written(ledger, found), found)

    def altered(self, snapshot: Snapshot) -> list[str]:
        """The paths at which the folder does not hold that tree."""
        manifest = snapshot.require()
        if self._own and self._seal.holds(snapshot):
            return []
        found = self._survey(manifest).entries
        return sorted(path for path, entry in manifest.items() if found.get(path) != entry)

    def update(self, snapshot: Snapshot, waiter: locks.Waiter, keeper: Keeper) -> Update:
        """Makes the folder hold that tree. The caller has the folder to itself."""
        return Update() if self._seal.holds(snapshot) else self._update(snapshot, waiter, keeper)

    def tracked_bytes(self) -> int:
        statuses = self._survey(self._load_ledger().written).statuses.values()
        return sum(status.st_blocks * 512 for status in statuses)

    def empty(self, keeper: Keeper) -> None:
        """Deletes the files that gpubench wrote, which needs no free space."""
        self._seal.remove()
        ledger = self._load_ledger()
        found = self._open_and_survey({**ledger.written, **ledger.writing}, remember=False).entries
        self._remove(_plan({}, _written(ledger, found), found), keeper)
        self._hashes.unlink(missing_ok=True)

    def _update(self, snapshot: Snapshot, waiter: locks.Waiter, keeper: Keeper) -> Update:
        manifest = snapshot.require()
        if not self._seal.is_of_this_boot():
            self._hashes.unlink(missing_ok=True)
        ledger = self._load_ledger()
        before = self._open_and_survey({**ledger.written, **ledger.writing, **manifest})
        written = _written(ledger, before.entries)
        update = _plan(manifest, written, before.entries)
        writing = {path: manifest[path] for path in update.changes.added + update.changes.changed}
        self._remove(update, keeper)
        if writing:
            needed = _growth(writing, before, update.foreign)
            space.make_room(snapshot.state, needed, waiter, keeper)
            space.require(snapshot.state, needed, f"{self.root} would take")
            self._save_ledger(Ledger(written, writing))
            self._write(snapshot, writing, set(update.foreign), keeper)
        now = {path: writing.get(path, written.get(path, ADOPTED)) for path in manifest}
        if writing or ledger != (now, {}) or not self._records_are_whole():
            self._save_ledger(Ledger(now, {}))
        unchanged = {p: before.statuses[p] for p in manifest if p not in writing}
        fresh = {p: os.lstat(f"{self.root}/{p}") for p in (*writing, *self._finish(unchanged))}
        self._seal.put(snapshot, {**unchanged, **fresh}, before.began_ns)
        return update

    def _finish(self, unchanged: dict[str, os.stat_result]) -> Iterable[str]:
        """A last step for the files that needed no writing. Returns those that it touched."""
        return ()

    def _records_are_whole(self) -> bool:
        return all(record.exists() for record in self._records)

    def _recognised(self) -> Manifest:
        """Without a ledger: the files that have a stored tree's path, and a stored content."""
        paths = {path for snapshot in Snapshot.all(self._state) for path in snapshot.paths()}
        contents = Contents(self._state)
        found = self._survey(paths).entries.items()
        return {path: entry for path, entry in found if os.path.exists(contents.path(entry))}

    def _remove(self, update: Update, keeper: Keeper) -> None:
        foreign = set(update.foreign)
        for path in update.changes.removed:
            if path in foreign:
                keeper.keep(self.root, path)
            else:
                (self.root / path).unlink()
            drop_bytecode(self.root / path)
            with suppress(OSError):
                for parent in list(Path(path).parents)[:-1]:
                    (self.root / parent).rmdir()

    def _write(
        self, snapshot: Snapshot, writing: Manifest, foreign: set[str], keeper: Keeper
    ) -> None:
        """A fresh copy takes the host's present time, so that `make` sees it as new."""
        for path in {os.path.dirname(path): path for path in writing}.values():
            keeper.clear_parents(self.root, path)
        with scratch_folder(self._state) as scratch:
            draft = f"{scratch}/draft"
            for path, entry in writing.items():
                snapshot.copy_out(path, draft)
                if is_executable(entry):
                    os.chmod(draft, os.stat(draft).st_mode | 0o111)
                target = f"{self.root}/{path}"
                if path in foreign and os.path.lexists(target):
                    keeper.keep(self.root, path)
                os.replace(draft, target)
                drop_bytecode(target)

    def _open_and_survey(self, paths: Manifest, remember: bool = True) -> _Survey:
        real = {""}  # nothing is changed through a link
        for folder in folders_of(paths):
            if os.path.dirname(folder) in real and not os.path.islink(f"{self.root}/{folder}"):
                real.add(folder)
                let_in(self.root / folder)
        return self._survey(paths, remember)

    def _survey(self, paths: Iterable[str], remember: bool = False) -> _Survey:
        survey = _Survey({}, {}, time.time_ns())
        hasher, root = Hasher(self.root, self._hashes), str(self.root)
        examine = os.lstat if self._own else os.stat
        folders = {"": True}

        def status_of(path: str) -> Optional[os.stat_result]:
            parent = path.rpartition("/")[0]
            if parent not in folders:
                status = status_of(parent)
                folders[parent] = status is not None and stat.S_ISDIR(status.st_mode)
            try:
                return examine(f"{root}/{path}") if folders[parent] else None
            except (FileNotFoundError, PermissionError):
                return None

        for path in paths:
            if status := status_of(path):
                survey.statuses[path] = status
                survey.entries[path] = _FOLDER if stat.S_ISDIR(status.st_mode) else _OTHER
                if stat.S_ISREG(status.st_mode):
                    with suppress(PermissionError):
                        survey.entries[path] = hasher.entry(path, status)
        if remember:
            hasher.save()
        return survey


def _written(ledger: Ledger, found: Manifest) -> Manifest:
    """With what had arrived of an update that was cut short."""
    arrived = {path: entry for path, entry in ledger.writing.items() if found.get(path) == entry}
    return {**ledger.written, **arrived}


def _plan(manifest: Manifest, written: Manifest, found: Manifest) -> Update:
    changes = difference({p: e for p, e in found.items() if p in manifest}, manifest)
    # A folder where our file used to be is not that file.
    deleted = written.keys() - manifest.keys()
    removed = sorted(path for path in deleted if found.get(path, _FOLDER) != _FOLDER)
    return Update(
        changes._replace(removed=tuple(removed)),
        restored=tuple(p for p in changes.added + changes.changed if written.get(p) == manifest[p]),
        foreign=tuple(
            p
            for p in (*changes.changed, *removed)
            if content_of(found[p]) != content_of(written.get(p, ADOPTED))
        ),
    )


def _growth(writing: Manifest, before: _Survey, foreign: Iterable[str]) -> int:
    """The most that writing can take: each file is replaced once its new version is whole."""
    replaced = (writing.keys() & before.statuses.keys()).difference(foreign)
    freed = [before.statuses[path].st_size for path in replaced]
    return sum(map(size_of, writing.values())) - sum(freed) + max(freed, default=0)

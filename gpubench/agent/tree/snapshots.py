"""Immutable copies of a tree, named by its hash. Compiles read them; programs get workspaces."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Optional

from gpubench.agent.tree import claims
from gpubench.agent.tree.contents import (
    Contents,
    condemn,
    copy_verified,
    has_content,
    is_intact,
)
from gpubench.agent.tree.kept import Keeper
from gpubench.contract.errors import HostError
from gpubench.contract.manifest import FileListing, Manifest, folders_of, tree_hash
from gpubench.storage import locks, stored
from gpubench.storage.copying import link_or_copy
from gpubench.storage.hashing import read_content
from gpubench.storage.removal import let_in, remove


class DamagedContent(HostError):
    """Neither its size nor its times showed it. The next sync sends the file again."""


class Snapshot:
    def __init__(self, state: Path, tree: str) -> None:
        self.state = state
        self.tree = tree
        self.path = state / "snapshots" / tree
        self.claims = self.path.with_suffix(".claims")
        self._listing = self.path.with_suffix(".json")
        self._lock = self.path.with_suffix(".lock")
        self._manifest: Optional[Manifest] = None
        self._contents = Contents(state)

    @classmethod
    def all(cls, state: Path) -> list["Snapshot"]:
        """The one that was used last comes first."""
        trees = {path.name.partition(".")[0] for path in state.glob("snapshots/[0-9a-f]*")}
        return sorted((cls(state, tree) for tree in trees), key=cls._last_used, reverse=True)

    def manifest(self) -> Optional[Manifest]:
        if self._manifest is None and (listing := stored.load_cached(self._listing, FileListing)):
            self._manifest = listing.files
        return self._manifest

    def record(self, manifest: Manifest) -> None:
        if self.manifest() != manifest:
            stored.save(self._listing, FileListing(manifest))
            self._manifest = manifest

    def pin(self, waiter: locks.Waiter) -> locks.Lock:
        """Keeps the snapshot from eviction for as long as the lock is held."""
        lock = locks.wait_for(self._lock, waiter, shared=True)
        os.utime(self._lock)
        return lock

    def require(self) -> Manifest:
        if self.manifest() is None and tree_hash(found := self._read()) == self.tree:
            self.record(found)
        manifest = self.manifest()
        if manifest is None or not self.path.is_dir():
            raise HostError("the snapshot is gone", where=str(self.path), fix="sync again")
        return manifest

    def is_whole(self) -> bool:
        """Whether `copy_out` would find each of its files."""
        try:
            manifest = self.require()
        except HostError:
            return False
        return all(
            any(has_content(source, manifest[path]) for source in self._sources(path))
            for path in self.flaws(manifest)[0]
        )

    def paths(self) -> Iterator[str]:
        return (path for path, _ in _files(self.path))

    def copy_out(self, path: str, target: str) -> None:
        """Nothing leaves the store unless its hash is right."""
        entry = (self._manifest or self.require())[path]
        sources = self._sources(path)
        for source in sources:
            if copy_verified(source, target, entry):
                return
            condemn(source)
        raise DamagedContent(
            f"the host's stored copy of {path} is damaged",
            where=sources[0],
            fix="run the command again, which sends it anew",
        )

    def flaws(self, manifest: Manifest) -> tuple[set[str], list[str]]:
        """The paths that are missing or may be altered, and those of files that do not belong."""
        doubtful, strays = set(manifest), []
        verified_ns = self._contents.verified_until_ns()
        for path, status in _files(self.path):
            if path not in manifest:
                strays.append(path)
            elif status.st_ctime_ns <= verified_ns and is_intact(status, manifest[path]):
                doubtful.remove(path)
        return doubtful, strays

    def keep_strays(self, strays: list[str], keeper: Keeper) -> None:
        """Moves out what an earlier release's programs left, unless they may still need it."""
        if strays and (lock := self.lock_if_unused()):
            with lock:
                for path in strays:
                    keeper.keep(self.path, path)

    def create(self, manifest: Manifest, scratch: Path) -> None:
        contents, draft = self._contents, scratch / stored.unique_name()
        for folder in folders_of(manifest):
            (draft / folder).mkdir()
        for path, entry in manifest.items():
            link_or_copy(contents.path(entry), f"{draft}/{path}")
        draft.rename(self.path)

    def repair(self, manifest: Manifest, doubtful: set[str], scratch: Path, keeper: Keeper) -> None:
        contents = self._contents
        for path in sorted(doubtful):
            target, right = self.path / path, Path(contents.path(manifest[path]))
            if target.is_file() and target.samefile(right):
                continue
            keeper.clear_parents(self.path, path)
            let_in(target.parent)
            if os.path.lexists(target) and _holds_more_than(target, right):
                keeper.keep(self.path, path)
            link_or_copy(right, draft := scratch / stored.unique_name())
            draft.replace(target)

    def lock_if_unused(self) -> Optional[locks.Lock]:
        return None if claims.any_live(self.claims) else locks.try_lock(self._lock)

    def remove(self, keeper: Keeper) -> None:
        """The caller holds `lock_if_unused`. It needs no free space, unless there are strays."""
        manifest, contents = self.manifest(), self._contents
        # Without its listing, the store tells which files are ours.
        known = manifest or {
            path for path, entry in self._read().items() if os.path.exists(contents.path(entry))
        }
        for path in [path for path in self.paths() if path not in known]:
            keeper.keep(self.path, path)
        remove(self.path)
        for part in sorted(self.path.parent.glob(f"{self.tree}.*"), key=self._lock.__eq__):
            remove(part)

    def _sources(self, path: str) -> tuple[str, str]:
        entry = (self._manifest or self.require())[path]
        return f"{self.path}/{path}", self._contents.path(entry)

    def _last_used(self) -> float:
        with suppress(FileNotFoundError):
            return self._lock.stat().st_mtime
        return 0.0

    def _read(self) -> Manifest:
        modes = {path: status.st_mode for path, status in _files(self.path)}
        return {
            path: read_content(self.path / path) + ("x" if mode & 0o100 else "")
            for path, mode in modes.items()
            if stat.S_ISREG(mode) and os.access(self.path / path, os.R_OK)
        }


def _holds_more_than(file: Path, right: Path) -> bool:
    """False for what a power loss makes of the right content: cut short, or zeroed in places."""
    if file.is_symlink() or not file.is_file() or not os.access(file, os.R_OK):
        return True
    with file.open("rb") as found, right.open("rb") as wanted:
        while block := found.read(1 << 18):
            expected, runs = wanted.read(1 << 18), re.finditer(rb"[^\0]+", block)
            if not all(expected.startswith(run[0], run.start()) for run in runs):
                return True
    return False


def _files(root: Path, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Each one's path and status, which it is quickest to ask of an open folder."""
    let_in(root)
    try:
        folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:  # its files count as missing
        return
    try:
        found = [(name, os.lstat(name, dir_fd=folder)) for name in os.listdir(folder)]
    finally:
        os.close(folder)
    for name, status in found:
        if not stat.S_ISDIR(status.st_mode):
            yield prefix + name, status
        elif name != "__pycache__":
            yield from _files(root / name, f"{prefix}{name}/")

"""`built/`: the programs and libraries of the latest builds, at paths that stay the same.

A file there is right for the tree that was synced last, or it is gone. All of them share their
architecture, compiler and one-off values. Jobs never run them, so nothing here can disturb one.
"""

import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gpubench.agent.context import Context
from gpubench.agent.tree.kept import Keeper
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract.build import SOURCE_SUFFIXES
from gpubench.contract.events import Note
from gpubench.contract.manifest import Changes, difference
from gpubench.contract.outputs import BuildOutput, OutputsLeft
from gpubench.contract.site import Site
from gpubench.storage import locks, stored
from gpubench.storage.hashing import signature
from gpubench.storage.scratch import scratch_folder

ANY_PATH = (".",)


class Candidate(NamedTuple):
    """What a build has made."""

    path: Path
    version: str  # equal for equal contents
    depends_on: Callable[[], tuple[str, ...]]  # paths in the tree, and all that is below them


class _Copy(NamedTuple):
    version: str = ""
    signature: str = ""  # empty until it is whole


class _Index(NamedTuple):
    tree: str
    settings: str
    copies: dict[str, _Copy]


class _Dependencies(NamedTuple):
    """Apart from the index, since it is long and a build with nothing to do needs none of it."""

    paths: dict[str, tuple[str, ...]]


class Outputs:
    def __init__(self, state: Path) -> None:
        self._state, self._folder = state, state / "built"
        self._index, self._dependencies = state / "built.json", state / "built.paths.json"

    def listed(self) -> OutputsLeft:
        index = self._load()
        return self._described(
            index, [name for name in index.copies if self._is_whole(index, name)]
        )

    def follow(self, snapshot: Snapshot, waiter: locks.Waiter) -> None:
        """At each sync: removes what this tree would build otherwise."""
        if self._load().tree == snapshot.tree:
            return
        with self._lock(waiter):
            index = self._load_or_start_over(waiter)
            if index.copies:
                before = Snapshot(self._state, index.tree).manifest() or {}
                index = self._remove(
                    index, self._hit(index, difference(before, snapshot.require()))
                )
            stored.save(self._index, index._replace(tree=snapshot.tree))

    def leave(
        self,
        tree: str,
        settings: str,
        made: Mapping[str, Candidate],
        was_asked_for: Callable[[str], bool],
        waiter: locks.Waiter,
    ) -> OutputsLeft:
        """After a build, even a failed one: what it was asked for and has not made is removed."""
        with self._lock(waiter):
            index = self._load()
            if index.tree != tree:
                text = "other files were synced during the build, so its outputs are not kept"
                waiter.emit(Note(text, warning=True))
                return self._described(index, ())
            # If the same tree gave another result, the host has changed under them all.
            moved = index.settings != settings or any(
                index.copies[name].version not in ("", made[name].version)
                for name in made.keys() & index.copies
            )
            others = index.copies.keys() - made
            now = self._remove(index, [name for name in others if moved or was_asked_for(name)])
            fresh = {
                name: candidate
                for name, candidate in made.items()
                if not self._is_whole(now, name) or now.copies[name].version != candidate.version
            }
            now = self._copy_in(now._replace(settings=settings), fresh)
            if now != index:
                stored.save(self._index, now)
            return self._described(now, made)

    def empty(self, waiter: locks.Waiter) -> None:
        with self._lock(waiter):
            if (index := self._load()).copies:
                stored.save(self._index, self._remove(index, index.copies))

    def _copy_in(self, index: _Index, fresh: Mapping[str, Candidate]) -> _Index:
        """Each is named in the index before it exists, and takes its place by a rename."""
        if not fresh:
            return index
        copies = {**index.copies, **dict.fromkeys(fresh, _Copy())}
        known = {name: paths for name, paths in self._known_paths().items() if name in copies}
        known.update({name: candidate.depends_on() for name, candidate in fresh.items()})
        self._remove(index, fresh.keys() & index.copies)
        stored.save(self._dependencies, _Dependencies(known))
        stored.save(self._index, index._replace(copies=copies))
        with scratch_folder(self._state) as scratch:
            for name, candidate in fresh.items():
                path = self._folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                Path(shutil.copy(candidate.path, scratch / "draft")).replace(path)
                copies[name] = _Copy(candidate.version, signature(path.stat()))
        return index._replace(copies=copies)

    def _hit(self, index: _Index, changes: Changes) -> list[str]:
        paths = [path for group in changes for path in group]
        # With one source more or less, any target may have other sources.
        if any(map(_describes_targets, paths)) or any(
            path.endswith(SOURCE_SUFFIXES) for path in changes.added + changes.removed
        ):
            return list(index.copies)
        touched = {*paths, *(str(above) for path in paths for above in PurePosixPath(path).parents)}
        known = self._known_paths()
        return [name for name in index.copies if not touched.isdisjoint(known.get(name, ANY_PATH))]

    def _remove(self, index: _Index, names: Collection[str]) -> _Index:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)
        return index._replace(copies={n: c for n, c in index.copies.items() if n not in names})

    def _is_whole(self, index: _Index, name: str) -> bool:
        with suppress(KeyError, OSError):
            return signature((self._folder / name).stat()) == index.copies[name].signature
        return False

    def _described(self, index: _Index, names: Iterable[str]) -> OutputsLeft:
        outputs = (BuildOutput(name, str(self._folder / name)) for name in sorted(names))
        return OutputsLeft(tuple(outputs), index.tree)

    def _known_paths(self) -> dict[str, tuple[str, ...]]:
        return (stored.load_cached(self._dependencies, _Dependencies) or _Dependencies({})).paths

    def _load(self) -> _Index:
        return stored.load_cached(self._index, _Index) or _Index("", "", {})

    def _load_or_start_over(self, waiter: locks.Waiter) -> _Index:
        """Without the index, nothing says how old the files are, nor which of them are ours."""
        index = self._load()
        if not index.tree and self._folder.exists():
            (keeper := Keeper(self._state)).keep(self._state, self._folder.name)
            text = f"the record of {self._folder} is lost; it is kept as {keeper.kept[0].moved_to}"
            waiter.emit(Note(text, warning=True))
        return index

    def _lock(self, waiter: locks.Waiter) -> AbstractContextManager[locks.Lock]:
        return locks.wait_for(self._state / "built.lock", waiter)


def _describes_targets(path: str) -> bool:
    file = PurePosixPath(path)
    return file.suffix == ".yaml" and (path == "hosts.yaml" or str(file.parent) == "kernels")


def listed(context: Context, site: Site) -> OutputsLeft:
    return Outputs(site.state).listed()

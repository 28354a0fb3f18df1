"""Build outputs, found by what was known before the step ran and then by what it went on to read.

`cache/RECIPE/INPUTS/` holds one `output` and its `made.json`, and is published by a rename.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.agent.build.inputs import Inputs
from gpubench.contract.build import Kernel
from gpubench.contract.manifest import key_of
from gpubench.storage import durable, locks, stored
from gpubench.storage.hashing import read_content, signature
from gpubench.storage.removal import discard


class CacheEntry(NamedTuple):
    """What a step read and what it produced."""

    recipe: dict[str, str]  # by the words that explain a change: source, flags, architecture…
    inputs: dict[str, str]  # see inputs.py
    content: str  # of the output
    signature: str = ""  # of the output, when it was known to have that content
    uses_harness: bool = False
    kernels: tuple[Kernel, ...] = ()
    warnings: str = ""
    command: tuple[str, ...] = ()


class Artifact(NamedTuple):
    """A step's output. It stays in place until the build ends."""

    path: Path
    entry: CacheEntry
    key: str = ""  # empty if it is not in the cache
    name: str = ""  # of its step, which for a compile is the source


class _Last(NamedTuple):
    key: str


class Cache:
    def __init__(self, state: Path) -> None:
        self._folder = state / "cache"
        self._last = state / "last-built"
        self._lock = state / "cache.lock"

    def use(self, waiter: locks.Waiter) -> locks.Lock:
        """Holds off eviction."""
        return locks.wait_for(self._lock, waiter, shared=True)

    def find(self, recipe: Mapping[str, str], inputs: Inputs) -> Optional[Artifact]:
        """Drops the damaged entries that it meets."""
        with suppress(FileNotFoundError):
            variants = list((self._folder / key_of(recipe)).iterdir())
            for folder in sorted(variants, key=os.path.getmtime, reverse=True):
                entry = stored.load_cached(folder / "made.json", CacheEntry)
                if entry and not inputs.unchanged(entry.inputs):
                    continue
                if entry and _is_intact(folder / "output", entry):
                    os.utime(folder)
                    return Artifact(folder / "output", entry, f"{folder.parent.name}/{folder.name}")
                discard(folder)
        return None

    def publish(self, draft: Artifact, replace: bool = False) -> Artifact:
        """The draft is named `output`, and is alone in its folder."""
        durable.flush(draft.path)  # a power loss can zero a file and leave its signature
        entry = draft.entry._replace(signature=signature(draft.path.stat()))
        stored.save(draft.path.with_name("made.json"), entry)
        key = f"{key_of(entry.recipe)}/{key_of(sorted(entry.inputs.items()))}"
        target = self._folder / key
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.path.parent.rename(target)
        except OSError:
            if not target.is_dir():  # otherwise it was built before, or just now by someone else
                raise
            if not replace:
                return draft._replace(key=key)
            for name in ("output", "made.json"):
                draft.path.with_name(name).replace(target / name)
        return Artifact(target / "output", entry, key)

    def remember(self, step: str, made: Artifact) -> None:
        path = self._last_of(step)
        if stored.load_cached(path, _Last) != (made.key,):
            stored.save(path, _Last(made.key))

    def why(self, step: str, recipe: Mapping[str, str], inputs: Inputs, source: str) -> str:
        """What differs from the last time that this step's output was used; empty if nothing."""
        last = stored.load_cached(self._last_of(step), _Last)
        if last is None:
            return "first build"
        if not last.key:
            return "not cached last time"
        before = stored.load_cached(self._folder / last.key / "made.json", CacheEntry)
        if before is None:
            return "no longer in the cache"
        changed = [part for part, value in recipe.items() if before.recipe.get(part) != value]
        altered, new = inputs.changes(before.inputs)
        return reason_for(changed + [name for name in altered if name != source], new)

    def evict(self, limit_bytes: int) -> None:
        """Drops what was used longest ago. Jobs have their own links to what they run."""
        lock = locks.try_lock(self._lock)
        if lock is None:  # the build that is under way will do it
            return
        total = 0
        with lock:
            for folder in sorted(self._folder.glob("*/*"), key=os.path.getmtime, reverse=True):
                total += _size(folder)
                if total > limit_bytes:
                    discard(folder)
                    with suppress(OSError):
                        folder.parent.rmdir()

    def _last_of(self, step: str) -> Path:
        """Not the first release's name for it: that cannot read the entry to which it leads."""
        return self._last / key_of("step", step)


def reason_for(changed: list[str], new: list[str]) -> str:
    clauses = [(changed, "changed"), (new, "appeared")]
    return "; ".join(f"{_some(names)} {verb}" for names, verb in clauses if names)


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _size(folder: Path) -> int:
    with suppress(OSError):
        return sum(item.stat().st_size for item in os.scandir(folder))
    return 0


def _is_intact(output: Path, entry: CacheEntry) -> bool:
    with suppress(OSError):
        return signature(output.stat()) == entry.signature or read_content(output) == entry.content
    return False

"""When each file last changed, across all of a project's workspaces.

They may build into one place outside the tree. So a file must look new in one workspace if it
has been different in another, just as it would in a single checkout.
"""

import os
from pathlib import Path
from typing import NamedTuple

from gpubench.contract.build import HEADER_SUFFIXES, SOURCE_SUFFIXES
from gpubench.contract.manifest import Manifest
from gpubench.storage import locks, stored

# A rule such as `$(wildcard *.c)` cannot see that one has gone, unless the others look new.
_COMPILED = (*SOURCE_SUFFIXES, *HEADER_SUFFIXES, ".s", ".S", ".ptx")


class _Dates(NamedTuple):
    entries: dict[str, str]
    changed_ns: dict[str, int]


def record_of(state: Path) -> Path:
    return state / "hashes" / "dates.json"


def advance(state: Path, manifest: Manifest, waiter: locks.Waiter) -> dict[str, int]:
    """Notes that this tree is about to run. Returns the earliest date that each file may have."""
    with locks.wait_for(state / "dates.lock", waiter) as lock:
        last = stored.load_cached(record_of(state), _Dates) or _Dates({}, {})
        if last.entries == manifest and record_of(state).exists():
            return last.changed_ns
        os.utime(lock.descriptor)
        now = os.fstat(lock.descriptor).st_mtime_ns  # by the file system's own clock
        deleted = any(path.endswith(_COMPILED) for path in last.entries.keys() - manifest.keys())
        changed_ns = {
            path: now
            if last.entries.get(path) != entry or (deleted and path.endswith(_COMPILED))
            else last.changed_ns[path]
            for path, entry in manifest.items()
        }
        stored.save(record_of(state), _Dates(manifest, changed_ns))
        return changed_ns

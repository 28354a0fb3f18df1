"""The host's record of pushed files, and their originals.

A venv serves many projects, so the record belongs to the account and not to one `dir`.
"""

import hashlib
import os
from pathlib import Path

from gpubench.contract.errors import Error
from gpubench.contract.events import Emit, Note
from gpubench.contract.patches import Patch, Patched, PatchState
from gpubench.storage import stored

FORMAT = 1


def folder() -> Path:
    return Path.home() / ".local/state/gpubench/patches"


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def record_of(path: str) -> Path:
    return folder() / f"{digest_of(os.fsencode(path))[:24]}.json"


def original_of(patch: Patch) -> Path:
    return folder() / "originals" / patch.original


def examined(patch: Patch) -> Patch:
    """With the state that the file's content shows now."""
    try:
        digest = digest_of(Path(patch.path).read_bytes())
    except OSError:
        return patch._replace(state="gone")
    states: dict[str, PatchState] = {patch.patched: "in place", patch.original: "gone"}
    return patch._replace(state=states.get(digest, "altered"))


def in_place(emit: Emit) -> tuple[Patch, ...]:
    """The patches that a process started now would see. Never fails; costs one look without any."""
    found = []
    for record in sorted(folder().glob("*.json")):
        try:
            if patch := stored.load(record, Patch, FORMAT):
                found.append(examined(patch))
        except (Error, OSError) as error:
            emit(Note(f"a patch may be in place, but {record} is unreadable: {error}", True))
    return tuple(sorted(patch for patch in found if patch.state != "gone"))


def announce(emit: Emit) -> None:
    """For a job's journal, from which its run is recorded."""
    if patches := in_place(emit):
        emit(Patched(patches))

"""What FetchContent has downloaded or unpacked, which stays from one run of CMake to the next.

CMake fetches again when a declaration changes, but not when an archive or a patch in it does.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gpubench.agent.build.traced import OWN, TracedBuild
from gpubench.contract.manifest import key_of
from gpubench.storage import stored
from gpubench.storage.removal import discard

# By their names, in a build folder. Under policy CMP0168 the last two replace a sub-build.
FOLDERS = ("_deps", "fc-stamp", "fc-tmp")


class _Origins(NamedTuple):
    states: dict[str, dict[str, str]]  # by dependency, and then by file or folder of the tree


def drop_outdated(build: TracedBuild) -> list[str]:
    """Returns the paths of the tree whose change has removed a dependency."""
    known, changed = stored.load_cached(_record(build), _Origins) or _Origins({}), []
    for name in _names(build.folder):
        states = known.states.get(name, {})
        altered = [path for path, state in states.items() if state != _state(build, path)]
        if altered or name not in known.states:  # CMake was interrupted
            changed += altered
            for folder in (*_bookkeeping(build.folder, name), build.folder / f"_deps/{name}-src"):
                discard(folder)
    return changed


def note_origins(build: TracedBuild) -> None:
    """After CMake has run, however it ended."""
    mention = re.compile(re.escape(f"{build.root}/") + r"""([^"';\]\n]+)""")
    states = {}
    for name in _names(build.folder):
        scripts = (os.fsdecode(path.read_bytes()) for path in _scripts(build.folder, name))
        texts = {text for script in scripts for text in mention.findall(script)}
        paths = {os.path.normpath(p) for text in texts for p in (text, text.partition(" ")[0])}
        states[name] = {path: _state(build, path) for path in paths}
    stored.save(_record(build), _Origins(states))


def _record(build: TracedBuild) -> Path:
    return build.folder / OWN / "fetched.json"


def _names(folder: Path) -> list[str]:
    return [path.name.removesuffix("-src") for path in folder.glob("_deps/*-src")]


def _bookkeeping(folder: Path, name: str) -> list[Path]:
    places = (f"_deps/{name}-subbuild", *(f"CMakeFiles/{each}/{name}" for each in FOLDERS[1:]))
    return [folder / place for place in places]


def _scripts(folder: Path, name: str) -> Iterable[Path]:
    found = (path for place in _bookkeeping(folder, name) for path in place.glob("*"))
    return (path for path in found if path.suffix in (".txt", ".cmake"))


def _state(build: TracedBuild, path: str) -> str:
    inside = (each for each in build.manifest if f"{each}/".startswith(f"{path}/"))
    return key_of([(each, build.manifest[each]) for each in sorted(inside)])

"""Every Python of a patched launch runs this as `sitecustomize`, and then imports the copies.

A folder on the path would not do: the working folder and an editable install's finder come first.
"""

import importlib.util
import json
import mmap
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from typing import NoReturn, Optional

_HERE = os.path.dirname(__file__)


class _Copies:
    def __init__(self) -> None:
        with open(os.path.join(_HERE, "copies.json"), "rb") as file:
            # The supervisor sees this mapping in /proc, in forked processes too.
            self._mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        given = json.loads(self._mapped.read())
        self._copies: dict[str, dict[str, str]] = given["copies"]
        self._files: dict[str, str] = given["files"]  # the copy of each module that is patched
        stems = (file.removesuffix(".py").removesuffix("/__init__") for file in self._files)
        self._last_names = set(map(os.path.basename, stems))
        sys.modules.update(dict.fromkeys(given["hidden"]))
        if early := [name for name in self._copies if name in sys.modules]:
            _give_up(f"{early[0]} cannot be patched: Python's start-up or a .pth file imports it")
        if (script := os.path.realpath(getattr(sys, "argv", [""])[0])) in self._files:
            _give_up(f"{script} is patched, but its path leads to the original: use `python -m`")

    def find_spec(
        self, name: str, path: Optional[Sequence[str]] = None, target: object = None
    ) -> Optional[ModuleSpec]:
        if name in self._copies:
            found = self._as_others_find(name, None)
            return found and self._redirected(found)
        if name.partition(".")[0] in self._copies and (found := PathFinder.find_spec(name, path)):
            return found
        if name.rpartition(".")[2] in self._last_names:
            found = self._as_others_find(name, path)
            return found and self._never_the_original(found)
        return None

    def _as_others_find(self, name: str, path: Optional[Sequence[str]]) -> Optional[ModuleSpec]:
        others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        return next(filter(None, (finder.find_spec(name, path) for finder in others)), None)

    def _never_the_original(self, found: ModuleSpec) -> Optional[ModuleSpec]:
        """An editable install's finder knows a deleted file; a script imports its neighbours."""
        if not (copy := self._files.get(os.path.realpath(found.origin or "/"))):
            return found
        if not os.path.exists(copy):
            raise ModuleNotFoundError(f"a patch has deleted {found.name}", name=found.name)
        for package, places in self._copies.items():
            if any(copy.startswith(place) for place in places.values()):
                _note_import(package)
        return importlib.util.spec_from_file_location(found.name, copy)

    def _redirected(self, found: ModuleSpec) -> ModuleSpec:
        copies, folders = self._copies[found.name], found.submodule_search_locations
        places = [copies.get(os.path.realpath(p), p) for p in folders or [found.origin or ""]]
        if not (ours := [place for place in places if place in copies.values()]):
            raise ImportError(
                f"the recipe's patches are for {min(copies)}, but this Python takes {found.name}"
                f" from {places[0]}: name it as the recipe's `python`"
            )
        spec = ModuleSpec(found.name, None, is_package=True)  # as for a namespace package
        if found.origin:
            file = os.path.join(ours[0], os.path.basename(found.origin)) if folders else ours[0]
            spec = importlib.util.spec_from_file_location(found.name, file) or spec
        spec.submodule_search_locations = places if folders else None
        _note_import(found.name)
        return spec


def _note_import(package: str) -> None:
    with suppress(OSError):
        os.mkdir(os.path.join(_HERE, "imported", package))


def _give_up(why: str) -> NoReturn:
    """Python would only print an exception that is raised here, and then run unpatched."""
    print(f"ImportError: {why}", file=sys.stderr, flush=True)
    os._exit(1)


def _run_the_hidden_one() -> None:
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != _HERE])
    if spec and spec.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Copies())
    _run_the_hidden_one()

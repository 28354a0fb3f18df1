"""Every Python of a patched launch runs this as `sitecustomize`, and then imports the copies.

A folder on the path would not do: the working folder and an editable install's finder come first.
"""

import importlib.util
import json
import mmap
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Optional

_HERE = os.path.dirname(__file__)


class _Copies:
    def __init__(self) -> None:
        with open(os.path.join(_HERE, "copies.json"), "rb") as file:
            # The supervisor sees this mapping in /proc, in forked processes too.
            self._mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        given = json.loads(self._mapped.read())
        self._copies: dict[str, dict[str, str]] = given["copies"]
        sys.modules.update(dict.fromkeys(given["hidden"]))
        if early := [name for name in self._copies if name in sys.modules]:
            raise ImportError(f"{early[0]} was imported before it could be patched")

    def find_spec(
        self, name: str, path: Optional[Sequence[str]] = None, target: object = None
    ) -> Optional[ModuleSpec]:
        package = name.partition(".")[0]
        if package not in self._copies:
            return None
        if name != package:
            return PathFinder.find_spec(name, path)
        others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        found = next(filter(None, (finder.find_spec(name, None) for finder in others)), None)
        return found and self._redirected(found)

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
        return spec


def _run_the_hidden_one() -> None:
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != _HERE])
    if spec and spec.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Copies())
    _run_the_hidden_one()

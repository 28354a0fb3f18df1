"""Turns what a user names (a path, a glob, `package` or `package:path`) into the host's files."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Callable, NamedTuple, Optional

from gpubench.agent.environment import environment
from gpubench.agent.hostfiles import packages
from gpubench.contract.errors import BadInput, Failed
from gpubench.contract.files import PACKAGE_NAME, split_package
from gpubench.contract.site import Site

_WILD = re.compile(r"[*?[]")
_LINE = re.compile(r"(?<=\.py):\d+$")  # as `profile` names a place


class Match(NamedTuple):
    """A file or folder that a target names."""

    path: str
    base: str  # the folder from which it, and what is below it, is named
    package: str = ""
    package_root: str = ""
    wild: bool = False  # a glob found it, so the user has not named it

    def name(self, path: str) -> str:
        return _relative(path, self.base)

    def in_package(self, path: str) -> str:
        """As `package:path`, which means the same file in another venv. Empty outside a package."""
        return f"{self.package}:{_relative(path, self.package_root)}" if self.package else ""


class Locator:
    def __init__(
        self, site: Site, env: Optional[Mapping[str, str]] = None, cwd: Optional[str] = None
    ) -> None:
        self._site, self._given_env = site, env
        self._root = os.path.normpath(cwd or site.mirror)
        self._packages: dict[str, tuple[list[str], str]] = {}

    @cached_property
    def env(self) -> Mapping[str, str]:
        return environment(self._site) if self._given_env is None else self._given_env

    def find(self, target: str, bare_packages: bool = True) -> list[Match]:
        """A path that exists is taken as it is, whatever characters it has. Never empty."""
        if not target:
            raise BadInput("a path cannot be empty", fix="`.` is the host's `dir`")
        if not os.path.lexists(os.path.join(self._root, target)):
            target = _LINE.sub("", target)
        named = split_package(target)
        if named and not os.path.lexists(os.path.join(self._root, target)):
            return self._in_package(*named)
        start, paths = _expand(self._root, os.path.expanduser(target))
        if paths:
            wild = bool(_WILD.search(target))
            bases = (self._root if within(path, self._root) else start for path in paths)
            return [Match(path, base, wild=wild) for path, base in zip(paths, bases)]
        could_be_package = PACKAGE_NAME.fullmatch(target)
        if could_be_package and bare_packages:
            return self._in_package(target, "", f"no {target} in {self._root}, and ")
        fix = f"for a Python package, write {target}:" if could_be_package else ""
        raise Failed(f"nothing matches {target}", where=self._root, fix=fix)

    def _in_package(self, name: str, inside: str, also: str = "") -> list[Match]:
        if os.path.isabs(inside) or ".." in inside.split("/"):
            raise BadInput(f"{name}:{inside} leaves the package", fix="give its full path instead")
        if name not in self._packages:
            self._packages[name] = packages.find(name, self._site.interpreter, self.env)
        places, python = self._packages[name]
        if not places:
            raise Failed(
                f"there is {also}no package {name} in {python}",
                where=self._site.name,
                fix="if it is in another venv, name that one's interpreter with --python",
            )
        matches = [
            Match(path, os.path.dirname(place), name, place, bool(_WILD.search(inside)))
            for place in places
            for path in _expand(place, inside)[1]
        ]
        if not matches:
            fix = f"to look in its subfolders too: '{name}:**/{os.path.basename(inside)}'"
            raise Failed(f"nothing matches {inside} in {name}", where=places[0], fix=fix)
        return matches


def below(
    path: str, unreadable: Callable[[str, OSError], None], skipped: Collection[str] = ()
) -> Iterator[str]:
    """Links to folders are listed, not entered. gpubench's own state comes only when named."""
    pending = [(path, os.path.isdir(path))]
    while pending:
        path, is_folder = pending.pop()
        if not is_folder:
            yield path
            continue
        try:
            with os.scandir(path) as listing:
                items = [item for item in listing if item.name not in (".gpubench", *skipped)]
            pending += sorted((i.path, i.is_dir(follow_symlinks=False)) for i in items)[::-1]
        except OSError as error:
            unreadable(path, error)


def within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def _relative(path: str, folder: str) -> str:
    """Both are normalised. `relpath` alone would take most of the time of a search."""
    inside = path.removeprefix(f"{folder}/")
    return inside if inside != path else os.path.relpath(path, folder)


def _expand(root: str, pattern: str) -> tuple[str, list[str]]:
    """The folder in which the pattern's matches start to differ, and those matches."""
    literal = os.path.normpath(os.path.join(root, pattern))
    if os.path.lexists(literal):
        return os.path.dirname(literal), [literal]
    parts = [part for part in pattern.split("/") if part]
    start = "/" if os.path.isabs(pattern) else root
    while parts and not _WILD.search(parts[0]):
        start = os.path.normpath(os.path.join(start, parts.pop(0)))
    return start, sorted(set(_glob(start, parts))) if parts else []


def _glob(path: str, parts: Sequence[str]) -> Iterator[str]:
    """As a shell's. The standard library's `**` follows links, and so goes round in circles."""
    if not parts or list(parts) == ["**"]:
        if os.path.isdir(path) if parts else os.path.lexists(path):
            yield os.path.normpath(path)
        return
    first, rest = parts[0], parts[1:]
    if not _WILD.search(first):
        yield from _glob(os.path.join(path, first), rest)
        return
    try:
        with os.scandir(path) as listing:
            items = [i for i in listing if first.startswith(".") or not i.name.startswith(".")]
    except OSError:
        return
    if first == "**":
        yield from _glob(path, rest)
    for item in items:
        if first != "**" and fnmatchcase(item.name, first):
            yield from _glob(item.path, rest)
        elif first == "**" and item.is_dir(follow_symlinks=False):
            yield from _glob(item.path, parts)

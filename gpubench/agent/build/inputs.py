"""The things that a build step can depend on, and their present state.

An input is `ASPECT NAME`. A file's name is a path in the tree, a path below `<harness>/`, or an
absolute path on the host. None mentions the snapshot, so a cached output serves every snapshot
that has the same inputs.
"""

import os
import stat
import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Optional

from gpubench.agent.process.process_tree import boot_id
from gpubench.contract.manifest import Manifest, content_of, key_of
from gpubench.contract.package import HARNESS
from gpubench.storage.hashing import Hasher, read_content, signature

HARNESS_PREFIX = "<harness>/"
_HARNESS = f"{HARNESS}/"

# The aspects. The state of a FILE is its content, or ABSENT, or FOLDER.
FILE, LISTING, LINK, VARIABLE, MACHINE = "file", "listing", "link", "variable", "machine"
ABSENT, FOLDER = "", "folder"


class Inputs:
    """Safe to call from several threads."""

    def __init__(
        self, state: Path, snapshot: Path, manifest: Manifest, env: Mapping[str, str]
    ) -> None:
        self.root = os.path.realpath(snapshot)
        self._manifest, self.env = manifest, env
        self._hasher = Hasher(Path("/"), state / "hashes" / "host.json")
        self._states: dict[str, str] = {}
        self._contents: dict[tuple[str, str], str] = {}
        self._resolved = {"": "/", "/": "/"}
        # Most inputs are absent, and many of them along with their folder.
        self._exists = cache(os.path.exists)
        self._reading = threading.RLock()

    def name(self, path: str) -> str:
        """For an absolute path. `..` stays, since it may follow a link or a missing folder."""
        path = "/" + "/".join(part for part in path.split("/") if part not in ("", "."))
        if f"{path}/".startswith(f"{self.root}/"):
            return path[len(self.root) + 1 :] or "."
        if path.startswith(_HARNESS):
            return HARNESS_PREFIX + path.removeprefix(_HARNESS)
        return path

    def path(self, name: str) -> str:
        """The inverse of `name`."""
        if name[0] == "/":
            return name
        if name.startswith(HARNESS_PREFIX):
            return _HARNESS + name.removeprefix(HARNESS_PREFIX)
        return f"{self.root}/{name}"

    def in_tree(self, name: str) -> bool:
        return not name.startswith("/") and os.path.normpath(name) in self._manifest

    def unchanged(self, states: Mapping[str, str]) -> bool:
        """Each input is looked at once a build, however many steps share it."""
        with self._reading:
            for each in states.keys() - self._states.keys():
                self._states[each] = self._state(*each.split(" ", 1))
            return states.items() <= self._states.items()

    def changes(self, states: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """The names of those that have changed, and of the files that have appeared."""
        self.unchanged(states)
        altered, new = set(), set()
        for each, state in states.items():
            aspect, name = each.split(" ", 1)
            if self._states[each] == state:
                continue
            if aspect == FILE and state == ABSENT:
                new.add(os.path.normpath(name))
            else:
                altered.add(f"${name}" if aspect == VARIABLE else os.path.normpath(name))
        return sorted(altered, key=_tree_first), sorted(new, key=_tree_first)

    def file_state(self, name: str) -> str:
        if name in self._manifest:
            return content_of(self._manifest[name])
        path = self.path(name)
        if not self._exists(path.rpartition("/")[0] + "/") or not os.access(path, os.F_OK):
            return ABSENT
        if self.in_tree(name):
            return content_of(self._manifest[os.path.normpath(name)])
        return self.content(name, status_of(path))

    def content(self, name: str, status: Optional[os.stat_result]) -> str:
        """The state of a FILE, from the disk even if it is the tree's."""
        if status is None:
            return ABSENT
        if not stat.S_ISREG(status.st_mode):
            return FOLDER if stat.S_ISDIR(status.st_mode) else "special"
        path = self.path(name)
        version = path, signature(status)
        with self._reading:
            try:
                if version not in self._contents:
                    self._contents[version] = (
                        read_content(path)
                        if self.in_tree(name)
                        else self._hasher.entry(path[1:], status)
                    )
            except OSError:
                return "unreadable"
            return self._contents[version]

    def other_state(self, aspect: str, name: str) -> str:
        """As it is at this moment."""
        if aspect == VARIABLE:  # hashed, since it may be a secret
            return key_of(self.env[name]) if name in self.env else ABSENT
        if aspect == MACHINE:  # processors and cards change only while it is off
            return boot_id()
        if aspect == LINK:
            return self._link_state(name, os.path.realpath(self.path(name)))
        try:
            return key_of(sorted(set(os.listdir(self.path(name))) - {"__pycache__"}))
        except OSError:
            return ABSENT

    def save(self) -> None:
        with self._reading:
            self._hasher.save(keep_unseen=True)

    def _state(self, aspect: str, name: str) -> str:
        if aspect == LINK:
            return self._link_state(name, self._resolve(self.path(name)))
        return self.file_state(name) if aspect == FILE else self.other_state(aspect, name)

    def _link_state(self, name: str, resolved: str) -> str:
        return "itself" if resolved == self.path(name) else self.name(resolved)

    def _resolve(self, path: str) -> str:
        """`realpath`, which would examine the same folders again for each of their files."""
        if path not in self._resolved:
            folder, _, last = path.rpartition("/")
            direct = f"{self._resolve(folder).rstrip('/')}/{last}"
            plain = last not in (".", "..") and not os.path.islink(direct)
            self._resolved[path] = direct if plain else os.path.realpath(direct)
        return self._resolved[path]


def status_of(path: str) -> Optional[os.stat_result]:
    try:
        return os.stat(path)
    except OSError:
        return None


def signature_at(path: str) -> str:
    """Empty if nothing is there."""
    return signature(status) if (status := status_of(path)) else ""


def _tree_first(name: str) -> tuple[bool, str]:
    return name.startswith("/"), name

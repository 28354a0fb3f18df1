"""Which packages a server runs. Its processes are asked, since a script may choose any Python."""

import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import Optional

from gpubench.agent.network import ports
from gpubench.agent.network.endpoints import Endpoints
from gpubench.agent.process import commands, process_tree, running
from gpubench.contract.engines import PACKAGES
from gpubench.contract.patches import Patch
from gpubench.contract.processes import ProcessId
from gpubench.contract.server_state import Software

_PACKAGE_FOLDER = re.compile(r"(.*?/(?:site|dist)-packages)/")
_METADATA = re.compile(r"([^-]+)-([^-]+)(?:-py.*)?\.(?:dist|egg)-info")
_PRINT_PATH = "import sys; print('', *sys.path, sep='\\0', end='')"
_ANSWER_S = 5.0


class Inventory:
    """Grows as processes appear. What was read first stays, whatever is installed afterwards."""

    def __init__(self) -> None:
        self._seen: set[tuple[int, int, str]] = set()
        self._asked: set[tuple[str, ...]] = set()
        self._folders: list[str] = []
        self._versions: dict[str, str] = {}

    @property
    def software(self) -> Software:
        known = {name: version for name, version in sorted(self._versions.items()) if version}
        return Software(known, tuple(self._folders))

    def look_at(self, processes: Iterable[ProcessId]) -> None:
        for process in processes:
            pid, program = process.pid, running.link(process.pid, "exe")
            identity = (pid, process.started, program)
            # In the middle of an exec, it has its new program and no arguments yet.
            if program and identity not in self._seen and running.arguments(pid):
                self._seen.add(identity)
                root = Path("/") if running.has_our_files(pid) else running.root_of(pid)
                mapped = map(_PACKAGE_FOLDER.match, sorted(running.mapped_files(pid)))
                folders = [*self._search_path(pid, program), *(m[1] for m in mapped if m)]
                self._add(folders, root, _start_of(process))

    def ask_python(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        self._add(self._path_of(command, env, Path("/")), Path("/"), time.time())

    def ask_engine(self, endpoints: Endpoints) -> None:
        name, page = endpoints.engine.name, endpoints.engine.version
        if page and not self._versions.get(name):
            answer = endpoints.page(page.path, _ANSWER_S)
            with suppress(LookupError, TypeError, ValueError):
                version = json.loads(answer.body if answer and answer.ok else "")[page.key]
                if re.fullmatch(r"[!-~]{1,80}", version):
                    self._versions[name] = version

    def _search_path(self, pid: int, program: str) -> list[str]:
        """Only a Python of our own is run. The name that it was called by leads to its venv."""
        ours = running.uid(pid) == os.geteuid() and running.has_our_files(pid)
        if not (ours and os.path.basename(program).startswith("python")):
            return []
        called, *rest = running.arguments(pid) or [""]
        env, cwd = running.variables(pid), Path(running.link(pid, "cwd"))
        python = shutil.which(str(cwd / called) if "/" in called else called, path=env.get("PATH"))
        if not python or os.path.realpath(python) != program:
            return []
        options = takewhile(re.compile(r"-[BEIOPSsu]+").fullmatch, rest)
        return self._path_of([python, *options], env, cwd)

    def _path_of(self, command: Sequence[str], env: Mapping[str, str], cwd: Path) -> list[str]:
        if (question := (*command, env.get("PYTHONPATH", ""))) in self._asked:
            return []
        self._asked.add(question)
        with suppress(OSError):
            done = commands.run([*command, "-c", _PRINT_PATH], env, cwd=cwd, timeout_s=_ANSWER_S)
            return [os.path.realpath(cwd / entry) for entry in done.stdout.split("\0")[1:] if entry]
        return []

    def _add(self, folders: Iterable[str], root: Path, started: float) -> None:
        for folder in folders:
            if folder not in self._folders:
                self._folders.append(folder)
                for name, version in _installed(root / folder.lstrip("/"), started):
                    self._versions.setdefault(name, version)


def of_stranger(endpoints: Endpoints) -> Software:
    """For a server that we did not start. It has no `folders` if its Python cannot be seen."""
    inventory, listener = Inventory(), ports.listener_at(endpoints.url)
    pid = listener and ports.holder(listener)
    if top := pid and process_tree.find(pid):
        inventory.look_at(process_tree.with_descendants([top]))
    inventory.ask_engine(endpoints)
    return inventory.software


def patches_in(software: Optional[Software], patches: Iterable[Patch]) -> tuple[Patch, ...]:
    """Leaves out only pushed ones that are known to be another environment's."""
    return tuple(
        patch
        for patch in patches
        if patch.source or not (software and _is_foreign(patch.path, software.folders))
    )


def _is_foreign(path: str, folders: Sequence[str]) -> bool:
    """A checkout may be installed through an import hook, unless its package is found elsewhere."""
    if any(Path(path).is_relative_to(folder) for folder in folders):
        return False
    packages = [folder for folder in Path(path).parents if os.path.isfile(folder / "__init__.py")]
    rivals = (Path(folder, top.name, "__init__.py") for top in packages[-1:] for folder in folders)
    return bool(_PACKAGE_FOLDER.match(path)) or any(map(os.path.isfile, rivals))


def _installed(folder: Path, started: float) -> Iterator[tuple[str, str]]:
    """The version is empty for a package that was installed after the process had started."""
    with suppress(OSError):
        for found in filter(None, map(_METADATA.fullmatch, os.listdir(folder))):
            name = re.sub(r"[_.]+", "-", found[1]).lower()
            if any(fnmatchcase(name, pattern) for pattern in PACKAGES):
                yield name, found[2] if (folder / found[0]).stat().st_mtime <= started else ""


def _start_of(process: ProcessId) -> float:
    """To within a second, and never too early."""
    age_s = time.clock_gettime(time.CLOCK_BOOTTIME) - process.started / os.sysconf("SC_CLK_TCK")
    return time.time() - age_s + 1

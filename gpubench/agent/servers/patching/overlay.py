"""A launch's own copies of the packages that it patches, and its own caches of compiled kernels."""

import json
import os
import shlex
import shutil
import time
from collections.abc import Collection, Sequence
from pathlib import Path

from gpubench.agent.process import running
from gpubench.agent.servers.patching.changes import FileChange
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.errors import Failed
from gpubench.contract.patches import Patch, PatchState
from gpubench.contract.processes import ProcessId
from gpubench.storage import removal
from gpubench.storage.removal import drop_bytecode

# Some of these caches know a kernel by its name alone, so a patched one must never get into them.
_CACHES = (
    *("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "TVM_FFI_CACHE_DIR"),
    *("FLASHINFER_WORKSPACE_BASE", "DG_JIT_CACHE_DIR", "CUTE_DSL_CACHE_DIR", "TILELANG_CACHE_DIR"),
    *("SGLANG_CACHE_DIR", "SGLANG_DG_CACHE_DIR", "VLLM_CACHE_ROOT", "CUPY_CACHE_DIR"),
)
# Where the second package is installed, the first takes kernels from it and compiles none.
_PRECOMPILED = {"flashinfer": "flashinfer_jit_cache"}
# Larger files are linked. Source cannot be: it finds its neighbours by resolving its own path.
_COPIED_BYTES = 1 << 20
_PATIENCE_S = 10.0  # for a Python that has only just started, or is about to end
_START_S = 2.0  # in which a Python of a running server has reached the hook
_LEVELS_ABOVE = 2  # for `$ORIGIN/../nvidia`, and a checkout's folders beside `python/`

_Program = tuple[int, int, tuple[str, ...]]  # a process's id, start and arguments


class Overlay:
    def __init__(self, folder: ServerFolder) -> None:
        self._path = folder.path / "patched"
        self._folder, self._deadline = folder, 0.0
        self._packages: dict[str, str] = {}  # of each patched file
        self._hooked: set[_Program] = set()
        self._suspects: dict[_Program, float] = {}  # since when
        self._bypassed = False
        self._hook = self._path / "hook"
        self._map = self._hook / "copies.json"

    def exports(self) -> list[str]:
        """Lines of bash for the launch's script, which must not run unpatched."""
        gone = shlex.quote("the patched packages exist only while gpubench runs this launch")
        caches = self._path / "caches"
        return [
            f"[ -f {shlex.quote(str(self._map))} ] || {{ echo {gone} >&2; exit 1; }}",
            f'export PYTHONPATH={shlex.quote(str(self._hook))}"${{PYTHONPATH:+:$PYTHONPATH}}"',
            *(f"export {name}={shlex.quote(str(caches / name.lower()))}" for name in _CACHES),
        ]

    def create(self, changes: Sequence[FileChange]) -> None:
        places = {change.file.place: change.file.package for change in changes}
        on_the_way = {folder for change in changes for folder in change.file.path.parents}
        for place in places:
            self._copy_of(place).parent.mkdir(parents=True, exist_ok=True)
            self._copy(place, on_the_way)
        for change in changes:
            self._write(change)
        for place in places:
            self._link_surroundings(place)
        for name in _CACHES:
            (self._path / "caches" / name.lower()).mkdir(parents=True)
        (self._hook / "imported").mkdir(parents=True)
        shutil.copyfile(Path(__file__).with_name("hook.py"), self._hook / "sitecustomize.py")
        copies: dict[str, dict[str, str]] = {package: {} for package in places.values()}
        for place, package in places.items():
            copies[package][os.path.realpath(place)] = str(self._copy_of(place))
        hidden = [_PRECOMPILED[package] for package in copies if package in _PRECOMPILED]
        self._packages = {str(change.file.path): change.file.package for change in changes}
        modules = (change.file.path for change in changes if change.file.path.suffix == ".py")
        files = {os.path.realpath(path): str(self._copy_of(path)) for path in modules}
        self._map.write_text(json.dumps({"copies": copies, "files": files, "hidden": hidden}))

    def awaited_in(self, members: Sequence[ProcessId]) -> str:
        """For a server that is ready otherwise: what it lacks. Raises if that lasts."""
        if lacking := self._bypassed_by(members):
            self._deadline = self._deadline or time.monotonic() + _PATIENCE_S
            if time.monotonic() > self._deadline:
                raise Failed(
                    f"{self._folder.name} was stopped, as {lacking}",
                    where=str(self._folder.script),
                    fix="add to PYTHONPATH and do not replace it; give Python no -I, -E or -S",
                )
        return lacking

    def as_they_hold(
        self, patches: Sequence[Patch], members: Sequence[ProcessId]
    ) -> tuple[Patch, ...]:
        """For a server that is ready, which may yet import a package or start a Python."""
        now, unhooked = time.monotonic(), self._unhooked(_pythons(members))
        self._suspects = {each: self._suspects.get(each, now) for each in unhooked}
        self._bypassed |= any(now - since > _START_S for since in self._suspects.values())
        return tuple(p._replace(state=self._state_of(p)) if p.source else p for p in patches)

    def _state_of(self, patch: Patch) -> PatchState:
        if self._bypassed:
            return "bypassed"
        imported = self._hook / "imported" / self._packages[patch.path]
        return "in place" if imported.exists() else "not imported"

    def _bypassed_by(self, members: Sequence[ProcessId]) -> str:
        if unhooked := self._unhooked(pythons := _pythons(members)):
            return f"its process {unhooked[0][0]} runs without its patches"
        return "" if pythons else "it runs no Python that could take up its patches"

    def _unhooked(self, pythons: Sequence[_Program]) -> list[_Program]:
        """Each is read only until it has the hook: reading its maps holds a process up."""
        mark = os.path.realpath(self._map)
        self._hooked = {
            each
            for each in pythons
            if each in self._hooked or mark in running.mapped_files(each[0])
        }
        return [each for each in pythons if each not in self._hooked]

    def remove(self) -> None:
        removal.discard(self._path)

    def _copy_of(self, path: Path) -> Path:
        return self._path / "root" / path.relative_to("/")

    def _copy(self, path: Path, on_the_way: Collection[Path]) -> None:
        """Linked folders are copied on the way to a patched file: none is written through."""
        copy = self._copy_of(path)
        beside = path.parent in on_the_way and not path.parent.resolve().is_relative_to(
            os.path.realpath(path)  # which would lead round in a circle
        )
        if path.is_dir() and (path in on_the_way or beside or not path.is_symlink()):
            copy.mkdir()
            for entry in path.iterdir():
                self._copy(entry, on_the_way)
        elif path.is_file() and (path.suffix == ".py" or path.stat().st_size <= _COPIED_BYTES):
            shutil.copy2(path, copy)  # with its date, for which its bytecode is valid
        else:
            copy.symlink_to(path)

    def _write(self, change: FileChange) -> None:
        copy = self._copy_of(change.file.path)
        copy.unlink(missing_ok=True)
        drop_bytecode(copy)
        if change.after is not None:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(change.after)
            if change.before is not None:
                shutil.copymode(change.file.path, copy)

    def _link_surroundings(self, place: Path) -> None:
        for folder in list(place.parents)[:_LEVELS_ABOVE]:
            for entry in folder.iterdir() if os.access(folder, os.R_OK) else ():
                if entry.name != "__pycache__" and not os.path.lexists(self._copy_of(entry)):
                    self._copy_of(entry).symlink_to(entry)


def _pythons(members: Sequence[ProcessId]) -> list[_Program]:
    return [
        (each.pid, each.started, tuple(running.arguments(each.pid)))
        for each in members
        if os.path.basename(running.link(each.pid, "exe")).startswith("python")
    ]

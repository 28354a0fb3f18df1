"""What a CMake target and an extension share: a workspace, a build folder, and the tracer.

Build tools go by dates, and by the dependencies that they were told of. So their commands are
traced as nvcc's are, and whatever read something that has changed is made again.
"""

import os
import re
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gpubench.agent.build import observed, tracer
from gpubench.agent.build.cache import Cache
from gpubench.agent.build.host_paths import HostPaths
from gpubench.agent.build.inputs import ABSENT, FILE, LISTING, Inputs, signature_at
from gpubench.agent.build.nvcc import FIXED_VARIABLES
from gpubench.agent.build.toolchain import variables_for
from gpubench.agent.build.trace import Accesses, UnknownInput, read_trace
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.process.commands import LOW_PRIORITY
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.agent.tree.workspaces import Workspace
from gpubench.contract.arch import Arch
from gpubench.contract.build import BuildSettings, BuildStep, Built, Target
from gpubench.contract.events import Note
from gpubench.contract.manifest import folders_of, is_executable, key_of
from gpubench.contract.toolchain import Toolchain
from gpubench.storage.removal import discard
from gpubench.storage.scratch import scratch_folder

# Ours, in a build folder.
OWN = ".gpubench"

# One more aspect of an input: that a file of the tree is there, whatever it holds.
_PRESENCE = "presence"
_BYTECODE = re.compile(r"/__pycache__(?:/([^./]+)\..*)?$")
_MOST_FOLDERS = 4


class Dependencies(NamedTuple):
    inputs: dict[str, str]  # see inputs.py
    not_cached: str = ""  # why they are not known


class _WorkspaceInputs(Inputs):
    """A folder of the tree lists the tree's files alone, whatever programs have left in it."""

    def other_state(self, aspect: str, name: str) -> str:
        if aspect == _PRESENCE:
            return "present" if self.in_tree(name) else ABSENT
        if aspect == LISTING and not name.startswith("/"):
            prefix = f"{os.path.normpath(name)}/".removeprefix("./")
            inside = (path[len(prefix) :] for path in self._manifest if path.startswith(prefix))
            if names := {path.partition("/")[0] for path in inside}:
                return key_of(sorted(names))
        return super().other_state(aspect, name)


class TracedBuild:
    def __init__(
        self,
        job: Job,
        target: Target,
        snapshot: Snapshot,
        workspace: Workspace,
        toolchain: Toolchain,
        archs: Sequence[Arch],
        settings: BuildSettings,
    ) -> None:
        self.job, self.target, self.tree = job, target, snapshot.tree
        self.toolchain, self.archs, self.settings = toolchain, archs, settings
        self.root, self.manifest = workspace.root.resolve(), snapshot.require()
        # Going back and forth between a plain build and one for a debugger rebuilds neither.
        flags = [flag for flag in target.flags if not flag.startswith("-D")]
        kind = key_of(archs, toolchain, flags, target.cmake and target.cmake.targets)
        self.folder = workspace.built.resolve() / kind[:12]
        self._open_folder()
        self._temporary = self.folder / OWN / "tmp"
        discard(self._temporary)
        self._temporary.mkdir(parents=True)
        self.env = {**job.env, **target.env}
        self.env |= variables_for(toolchain, archs, self.env) | FIXED_VARIABLES
        self.env |= {"TMPDIR": str(self._temporary), "PYTHONDONTWRITEBYTECODE": "1"}
        self.env["PWD"] = str(self.folder)
        self.paths = HostPaths(job)
        if found := [
            str(self.root / p) for each in target.include for p in self.paths.resolve(each)
        ]:
            self.env["CPATH"] = os.pathsep.join(filter(None, [*found, self.env.get("CPATH")]))
        self.tracer = self._preloadable()

    def report(self, step: BuildStep, name: str, **details: Any) -> None:
        built = Built(self.tree, step, name, target=self.target.name, **details)
        self.job.emit(built)
        if built.not_cached and built.reason:
            self.job.emit(Note(f"{name} is not cached: {built.not_cached}"))

    def inputs(self) -> Inputs:
        """A fresh look at them."""
        return _WorkspaceInputs(self.job.site.state, self.root, self.manifest, self.env)

    def run(
        self, command: Sequence[str], cwd: Path, may_connect: str
    ) -> tuple[int, str, Dependencies]:
        """Runs a command that drives a build. Returns its status, its output and what it read.

        Asking the driver for a card opens sockets, so `may_connect` matches the programs that may.
        """
        self.show(command)
        log, started_ns = self._temporary / "trace", time.time_ns()
        log.unlink(missing_ok=True)
        process = self.job.spawn(
            [*LOW_PRIORITY, *command],
            cwd=cwd,
            env=tracer.tracing({**self.env, "PWD": str(cwd)}, self.tracer, log),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        said = os.fsdecode(process.communicate()[0])
        if process.returncode:
            return process.returncode, said, Dependencies({})
        inputs = self.inputs()
        try:
            trace = read_trace(log, process.pid, LOW_PRIORITY[0], may_connect)
            states = self._with_presence(trace, self.states(trace, inputs, started_ns), inputs)
        except UnknownInput as reason:
            return 0, said, Dependencies({}, str(reason))
        inputs.save()
        folder = f" {self.folder}/"
        return 0, said, Dependencies({k: v for k, v in states.items() if folder not in f"{k}/"})

    def states(self, trace: Accesses, inputs: Inputs, started_ns: int) -> dict[str, str]:
        """Of all that a command looked at, apart from what the build wrote meanwhile."""
        ours, temporary = (f"{self.root}/", f"{self.folder}/"), f"{self._temporary}/"
        folders = set(folders_of(self.manifest))

        def counts(path: str, seen: set[str]) -> bool:
            if _BYTECODE.search(path):  # any program may write it, and its source counts
                return False
            plain = f"{os.path.normpath(path)}/"
            if not plain.startswith(ours) or inputs.in_tree(inputs.name(plain)):
                return True
            if plain.startswith(temporary):
                return False
            return plain[len(ours[0]) : -1] in folders or seen == {signature_at(path)}

        signatures = {path: seen for path, seen in trace.signatures.items() if counts(path, seen)}
        listed = {path for path in trace.listed if not f"{path}/".startswith(ours[1])}
        # The tree alone decides what its folders list, so a build may put its outputs in them.
        names = {path: inputs.name(path) for path in listed}
        own = {path: name for path, name in names.items() if name in folders or name == "."}
        trace = trace._replace(signatures=signatures, listed=listed - own.keys())
        listings = {f"{LISTING} {n}": inputs.other_state(LISTING, n) for n in own.values()}
        return observed.states(trace, inputs, started_ns) | listings

    def show(self, command: Sequence[str]) -> None:
        if self.settings.verbose:
            self.job.emit(Note(f"$ {shlex.join(command)}"))

    def _with_presence(
        self, trace: Accesses, states: Mapping[str, str], inputs: Inputs
    ) -> dict[str, str]:
        """CMake and setup.py check that each source is there. An edit does not change that."""
        # Python may read a module's bytecode in its place.
        read = {_BYTECODE.sub(r"/\1.py", path) for path in trace.read}
        names = {os.path.normpath(inputs.name(path)) for path in read}
        unread = {p for p, e in self.manifest.items() if p not in names and not is_executable(e)}
        found = {}
        for each, state in states.items():
            aspect, name = each.split(" ", 1)
            if aspect == FILE and os.path.normpath(name) in unread:
                each, state = f"{_PRESENCE} {name}", inputs.other_state(_PRESENCE, name)
            found[each] = state
        return found

    def _open_folder(self) -> None:
        if self.settings.rebuild:
            discard(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        os.utime(self.folder)
        latest = sorted(self.folder.parent.iterdir(), key=os.path.getmtime, reverse=True)
        for old in latest[_MOST_FOLDERS:]:
            discard(old)

    def _preloadable(self) -> str:
        """Empty if it cannot be built. Then no command is seen, and each runs every time."""
        state = self.job.site.state
        with Cache(state).use(self.job), scratch_folder(state) as scratch:
            try:
                return tracer.preloadable(self.job, self.toolchain, self.inputs(), scratch)
            except UnknownInput:
                return ""

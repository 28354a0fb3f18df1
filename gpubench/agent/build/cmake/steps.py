"""Runs ninja, and knows what each of its commands read.

ninja rebuilds what is missing. So a step whose inputs have changed loses its outputs first.
"""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from gpubench.agent.build import nvcc_output
from gpubench.agent.build.builder import default_jobs
from gpubench.agent.build.cache import reason_for
from gpubench.agent.build.cmake.manifest import STEP_SCRIPT, THROUGH_STEP
from gpubench.agent.build.inputs import FILE, Inputs, status_of
from gpubench.agent.build.nvcc import explained
from gpubench.agent.build.trace import Accesses, UnknownInput, read_trace
from gpubench.agent.build.traced import OWN, TracedBuild
from gpubench.agent.jobs.streaming import Lines, stream
from gpubench.agent.process import commands
from gpubench.contract.build import Kernel
from gpubench.contract.errors import Failed
from gpubench.contract.events import Note, Progress
from gpubench.contract.manifest import key_of
from gpubench.storage import stored
from gpubench.storage.removal import discard

MANIFEST = f"{OWN}/build.ninja"

_Kind = Literal["compile", "link", "make"]
_KINDS: dict[str, _Kind] = {"compile": "compile", "link": "link", "make": "make"}
_FAILURES = {"compile": "does not compile", "link": "does not link", "make": "could not be made"}
# Why ninja ran a step by itself.
_OWN_REASONS = {"compile": "flags or headers changed", "link": "objects changed"}
_PROGRESS = re.compile(r"\[(\d+)/(\d+)\] ")
# A step may read what another makes, without the project saying so. Then one pass is not enough.
_MOST_PASSES = 4
# A step that runs one of these, as ExternalProject's do, keeps its own account of what it wrote.
_BUILD_TOOLS = {"ninja", "make", "gmake"}
_NINJAS_MEMORY = ("/.ninja_log", "/.ninja_deps")


class _Step(NamedTuple):
    kind: _Kind
    name: str
    outputs: tuple[str, ...]
    inputs: dict[str, str]  # its outputs too, so that damage to one is noticed
    kernels: tuple[Kernel, ...] = ()
    warnings: str = ""
    not_cached: str = ""
    outdated: str = ""  # why its outputs were removed
    side_outputs: tuple[str, ...] = ()  # what else it wrote, such as a copied folder's files


class Ninja:
    def __init__(self, build: TracedBuild, program: str) -> None:
        self._build, self._job = build, build.job
        self._command = [program, "-f", MANIFEST]
        self._records, self._running = build.folder / OWN / "steps", build.folder / OWN / "running"
        found = (stored.load_cached(path, _Step) for path in self._records.glob("*.json"))
        self._steps = {step.outputs[0]: step for step in found if step}
        self._ran: set[str] = set()
        self._dropped: list[str] = []  # the earlier side outputs of those that ran again
        self._failures: list[tuple[str, str]] = []

    def run(self, targets: Sequence[str]) -> None:
        """Call `tidy` first."""
        for number in range(_MOST_PASSES):
            inputs = self._build.inputs()
            outdated = self._remove_outdated(inputs, first=not number)
            if outdated or not number:
                self._pass(targets, inputs)
            inputs.save()
            if not outdated and (number or not self._ran):
                break
        else:
            if self._ran:
                text = f"the build of {self._build.target.name} keeps changing its own inputs"
                self._job.emit(Note(text, warning=True))
        for output, step in self._steps.items():
            if output not in self._ran and not step.outdated and self._has_outputs(step):
                self._report(step)

    def tidy(self) -> bool:
        """Removes the outputs of which nothing is known, and those that nothing makes any more.

        Returns whether a generated file went, which CMake itself may write from now on.
        """
        for subject in self._running.glob("*/subject"):  # it failed, or was interrupted
            self._remove(_subject(subject)[2])
        discard(self._running)
        self._running.mkdir()
        shutil.copy(Path(__file__).with_name("step.sh"), self._build.folder / STEP_SCRIPT)
        command = [*self._command, "-t", "targets", "all"]
        listing = commands.run(command, self._build.env, cwd=self._build.folder, timeout_s=600)
        if listing.returncode:
            raise Failed("ninja cannot read what CMake wrote", evidence=listing.stderr.strip())
        rules = (line.rpartition(": ") for line in listing.stdout.splitlines())
        made = {self._path(output) for output, _, rule in rules if rule != "phony"}
        dead = [step for step in self._steps.values() if self._path(step.outputs[0]) not in made]
        for step in dead:
            del self._steps[step.outputs[0]]
        self._undo(dead)
        for step in dead:
            self._record_of(step).unlink()
        self._remove(made - {self._path(o) for step in self._steps.values() for o in step.outputs})
        return any(step.kind == "make" for step in dead)

    def _remove_outdated(self, inputs: Inputs, first: bool) -> bool:
        found = []
        for step in [step for step in self._steps.values() if not step.outdated]:
            if not inputs.unchanged(step.inputs):
                altered, new = inputs.changes(step.inputs)
                reason = reason_for([self._short(name) for name in altered], new)
            elif step.not_cached and first:
                reason = "not cached last time"
            else:
                continue
            found.append(step._replace(outdated=reason))
        self._steps |= {step.outputs[0]: step for step in found}
        self._undo(found)
        for step in found:
            self._save(step._replace(side_outputs=()))
        return bool(found)

    def _undo(self, steps: Sequence[_Step]) -> None:
        self._remove(output for step in steps for output in step.outputs)
        self._remove_unclaimed([path for step in steps for path in step.side_outputs])

    def _remove_unclaimed(self, side_outputs: Sequence[str]) -> None:
        """One stays while any step that is up to date has written it."""
        if side_outputs:
            current = (step for step in self._steps.values() if not step.outdated)
            claimed = {self._path(p) for step in current for p in step.outputs + step.side_outputs}
            self._remove(set(side_outputs) - claimed)

    def _pass(self, targets: Sequence[str], inputs: Inputs) -> None:
        build, own_words = self._build, []

        def read(line: str) -> None:
            if progress := _PROGRESS.match(line):
                self._take_ended(inputs)
                doing = f"building {build.target.name}"
                self._job.emit(Progress(doing, int(progress[1]), int(progress[2])))
            else:
                own_words.append(line)

        command = [*self._command, "-j", str(build.settings.jobs or default_jobs()), "--", *targets]
        env = {**build.env, "GPUBENCH_TRACER": build.tracer, "NINJA_STATUS": "[%f/%t] "}
        end = stream(self._job, [*commands.LOW_PRIORITY, *command], build.folder, env, Lines(read))
        self._take_ended(inputs)
        self._remove_unclaimed(self._dropped)
        self._dropped = []
        if end.returncode or end.cut_off:
            failure = f"the build of {build.target.name} {end.cut_off or 'failed'}"
            failures = self._failures or [(failure, "\n".join(own_words[-40:]))]
            evidence = "\n".join(said for _, said in failures)
            raise explained(self._job, build.toolchain, failures[0][0], evidence)

    def _take_ended(self, inputs: Inputs) -> None:
        for ended in sorted(self._running.glob("*/ended"), key=os.path.getmtime):
            folder = ended.parent
            pid, status = map(int, ended.read_text().split())
            kind, source, outputs = _subject(folder / "subject")
            name = self._short(inputs.name(self._path(source or outputs[0])))
            command = os.fsdecode((folder / "command").read_bytes()).strip()
            if self._build.settings.verbose:
                self._job.emit(Note(f"$ {THROUGH_STEP.sub('', command, 1)}"))
            said = os.fsdecode((folder / "said").read_bytes())
            kernels, messages = nvcc_output.resources(said, self._job.env)
            if status:
                self._failures.append((f"{name} {_FAILURES[kind]}", messages))
                ended.unlink()  # its folder stays, so the next build removes what it left
                continue
            started_ns = (folder / "subject").stat().st_mtime_ns
            step = _Step(kind, name, outputs, {}, kernels, messages)
            try:
                trace = read_trace(folder / "trace", pid, "/bin/sh")
                step = step._replace(side_outputs=self._side_outputs(step, trace))
                step = step._replace(inputs=self._states(step, trace, inputs, started_ns))
            except UnknownInput as reason:
                step = step._replace(not_cached=str(reason))
            seconds = (ended.stat().st_mtime_ns - started_ns) / 1e9
            self._report(step, self._why(step), seconds)
            if not step.not_cached:
                self._dropped += self._steps.get(outputs[0], step).side_outputs
            self._save(step)
            self._ran.add(outputs[0])
            discard(folder)

    def _side_outputs(self, step: _Step, trace: Accesses) -> tuple[str, ...]:
        """Not a file that it only altered, unless that is another step's side output."""
        if not _BUILD_TOOLS.isdisjoint(map(os.path.basename, trace.resolved)):
            return ()
        known = {path for each in self._steps.values() for path in each.side_outputs}
        paths = {*map(self._path, trace.created), *known & {*map(self._path, trace.written)}}
        # It may leave one as it is, as copy_if_different does.
        earlier = self._steps.get(step.outputs[0], step).side_outputs
        paths.update({*map(self._path, trace.signatures)}.intersection(earlier))
        paths.difference_update(map(self._path, step.outputs))
        ours = (f"{self._build.root}/", f"{self._build.folder}/")
        return tuple(sorted(p for p in paths if p.startswith(ours) and os.path.lexists(p)))

    def _states(
        self, step: _Step, trace: Accesses, inputs: Inputs, started_ns: int
    ) -> dict[str, str]:
        own = {*map(self._path, step.outputs), *step.side_outputs}
        signatures = {
            path: seen
            for path, seen in trace.signatures.items()
            if os.path.normpath(path) not in own and not path.endswith(_NINJAS_MEMORY)
        }
        states = self._build.states(trace._replace(signatures=signatures), inputs, started_ns)
        # A later step may make one that this step only declares, as ExternalProject's do.
        for path in filter(os.path.exists, map(self._path, step.outputs)):
            name = inputs.name(path)
            states[f"{FILE} {name}"] = inputs.content(name, status_of(path))
        return states

    def _why(self, step: _Step) -> str:
        if before := self._steps.get(step.outputs[0]):
            return before.outdated or _OWN_REASONS.get(step.kind, "the project asks for it")
        return "asked for" if self._build.settings.rebuild else "first build"

    def _report(self, step: _Step, reason: str = "", seconds: float = 0.0) -> None:
        self._build.report(
            step.kind,
            step.name,
            reason=reason,
            seconds=seconds,
            kernels=step.kernels,
            warnings=step.warnings,
            not_cached=step.not_cached,
        )

    def _save(self, step: _Step) -> None:
        self._steps[step.outputs[0]] = step
        stored.save(self._record_of(step), step)

    def _record_of(self, step: _Step) -> Path:
        return self._records / f"{key_of(step.outputs[0])}.json"

    def _path(self, name: str) -> str:
        return os.path.normpath(self._build.folder / name)

    def _short(self, name: str) -> str:
        """What is in the build folder goes by its target's name."""
        return name.replace(f"{self._build.folder}/", f"{self._build.target.name}/", 1)

    def _has_outputs(self, step: _Step) -> bool:
        return all(os.path.lexists(self._path(output)) for output in step.outputs)

    def _remove(self, outputs: Iterable[str]) -> None:
        """Never a file of the tree, though a project may generate one that it also tracks."""
        for path in map(self._path, outputs):
            tracked = path.removeprefix(f"{self._build.root}/") in self._build.manifest
            if not (tracked or os.path.isdir(path)):
                Path(path).unlink(missing_ok=True)


def _subject(path: Path) -> tuple[_Kind, str, tuple[str, ...]]:
    """A step's kind, its source and its outputs, as step.sh wrote them."""
    word, *names = os.fsdecode(path.read_bytes()).removesuffix("\0").split("\0")
    kind = _KINDS.get(word, "make")
    return (kind, names[0], tuple(names[1:])) if kind == "compile" else (kind, "", tuple(names))

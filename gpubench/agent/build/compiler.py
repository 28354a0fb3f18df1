"""One compile or one link: taken from the cache, or run through nvcc and put there."""

import os
import shlex
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Literal, Optional

from gpubench.agent.build.cache import Artifact, Cache
from gpubench.agent.build.inputs import Inputs
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract.arch import Arch
from gpubench.contract.build import BuildSettings, Built
from gpubench.contract.events import Note
from gpubench.contract.toolchain import Toolchain

if TYPE_CHECKING:
    from gpubench.agent.build.nvcc import Nvcc, NvccResult

# Raise it when a step would run otherwise, or record more: earlier entries are then never found.
_METHOD = "3"


class Compiler:
    """Safe to call from several threads."""

    def __init__(
        self,
        job: Job,
        toolchain: Toolchain,
        archs: Sequence[Arch],
        snapshot: Snapshot,
        scratch: Path,
        settings: BuildSettings,
        env: Optional[Mapping[str, str]] = None,
    ) -> None:
        self._job, self._toolchain, self._archs = job, toolchain, archs
        self._tree, self._scratch, self._rebuild = snapshot.tree, scratch, settings.rebuild
        self._verbose, self._timeout_s = settings.verbose, settings.timeout_s
        self.cache = Cache(job.site.state)
        self.inputs = Inputs(job.site.state, snapshot.path, snapshot.require(), env or job.env)
        self._nvcc: Optional[Nvcc] = None
        self._starting = threading.Lock()
        self._low_priority = os.nice(0) + 10

    @property
    def ran_nvcc(self) -> bool:
        return self._nvcc is not None

    def compile(self, owner: str, source: str, flags: Sequence[str]) -> Artifact:
        """`owner` tells apart the targets that compile one source, each in its own way."""
        recipe = self._recipe(flags, source=f"{source} {self.inputs.file_state(source)}")
        return self._step("compile", owner, source, recipe, lambda n: n.compile(source, flags))

    def link(
        self,
        name: str,
        objects: Sequence[Artifact],
        flags: Sequence[str],
        owners: Sequence[str] = (),
    ) -> Artifact:
        """`owners` has each object's target, where there are several."""
        if folder := self._toolchain.library_folder:
            flags = [*flags, f"-L{folder}", f"-Xlinker=-rpath={folder}"]
        recipe = self._recipe(flags, objects=" ".join(made.entry.content for made in objects))
        recipe |= {"targets": " ".join(owners)} if owners else {}
        return self._step("link", "", name, recipe, lambda n: n.link(name, objects, flags, owners))

    def _recipe(self, flags: Sequence[str], **subject: str) -> dict[str, str]:
        return {
            **subject,
            "flags": ascii(list(flags)),
            "architecture": " ".join(map(str, self._archs)),
            "compiler": ascii(tuple(self._toolchain)),
            "gpubench": _METHOD,
        }

    def _step(
        self,
        step: Literal["compile", "link"],
        owner: str,
        name: str,
        recipe: dict[str, str],
        run: Callable[["Nvcc"], "NvccResult"],
    ) -> Artifact:
        identity, report = f"{owner}\0{name}", Built(self._tree, step, name, target=owner)
        made = None if self._rebuild else self.cache.find(recipe, self.inputs)
        if made is None:
            reason = self.cache.why(identity, recipe, self.inputs, name) or "asked for"
            nvcc, started = self._started_nvcc(), time.monotonic()
            path, entry, not_cached = run(nvcc)
            made = Artifact(path, entry._replace(recipe=recipe))
            if not not_cached:
                made = self.cache.publish(made, replace=self._rebuild)
            seconds = time.monotonic() - started
            report = report._replace(reason=reason, seconds=seconds, not_cached=not_cached)
        else:
            self._announce(made.entry.command, "  # from the cache")
        self.cache.remember(identity, made)
        self._job.emit(report._replace(kernels=made.entry.kernels, warnings=made.entry.warnings))
        if report.not_cached:
            self._job.emit(Note(f"{name} is not cached: {report.not_cached}"))
        return made._replace(name=name)

    def _announce(self, command: Sequence[str], remark: str = "") -> None:
        if self._verbose:
            self._job.emit(Note(f"$ {shlex.join(command)}{remark}"))

    def _started_nvcc(self) -> "Nvcc":
        """A build with nothing to do imports none of this, and keeps its priority."""
        from gpubench.agent.build.nvcc import Nvcc

        # The service needs the CPU too. On Linux this reaches only this thread and its children.
        os.nice(max(self._low_priority - os.nice(0), 0))
        with self._starting:
            self._nvcc = self._nvcc or Nvcc(
                self._job,
                self._toolchain,
                self._archs,
                self.inputs,
                self._scratch,
                self._announce,
                self._timeout_s,
            )
            return self._nvcc

"""Runs nvcc in a snapshot, and finds out what the result depends on."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Callable, NamedTuple, Optional

from gpubench.agent.build import nvcc_output, observed, symbols, tracer
from gpubench.agent.build.cache import Artifact, CacheEntry
from gpubench.agent.build.inputs import Inputs
from gpubench.agent.build.trace import Accesses, UnknownInput, read_trace
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.process.termination import end_child
from gpubench.contract.arch import Arch
from gpubench.contract.errors import Error, Failed, HostError
from gpubench.contract.package import HARNESS
from gpubench.contract.toolchain import Toolchain
from gpubench.storage.hashing import read_content
from gpubench.storage.stored import unique_name

# nvcc does not always say that it ran out of space, and deletes its own files before we can look.
_FULL_BYTES = 64 << 20
# The tools read these, which differ from one login to the next. ccache would only hide the tools.
FIXED_VARIABLES = {"LC_ALL": "C", "LANG": "C", "TERM": "dumb", "_": "", "CCACHE_DISABLE": "1"}
_TEMPORARY = ("TMPDIR", "TMP", "TEMP")


class NvccResult(NamedTuple):
    output: Path  # alone in its folder
    entry: CacheEntry  # without its recipe
    not_cached: str = ""  # why its inputs are not known


class Nvcc:
    """Safe to call from several threads."""

    def __init__(
        self,
        job: Job,
        toolchain: Toolchain,
        archs: Sequence[Arch],
        inputs: Inputs,
        scratch: Path,
        announce: Callable[[Sequence[str]], None],
        timeout_s: Optional[float],
    ) -> None:
        """`announce` is given each command before it runs, without its temporary folder."""
        self._announce, self._timeout_s = announce, timeout_s
        self._job, self._toolchain, self._archs = job, toolchain, archs
        self._inputs, self._scratch = inputs, scratch.resolve()
        self._tracer, self._untraced = "", ""
        try:
            self._tracer = tracer.preloadable(job, toolchain, inputs, scratch)
        except UnknownInput as reason:
            self._untraced = str(reason)

    def compile(self, source: str, flags: Sequence[str]) -> NvccResult:
        # The `./` keeps `-x.cu` from being read as an option.
        path = f"./{source}" if self._inputs.in_tree(source) else self._inputs.path(source)
        work = self._new_folder()
        arguments = [*flags, f"-I{HARNESS}/include", "-Xcompiler=-fPIC", "-Xptxas=-v"]
        arguments += ["-MD", "-MF", f"{self._relative(work)}/headers", "-c", path]
        made = self._run(work, arguments, path, f"{source} does not compile")
        # Not from the trace: a program needs its harness even where there is none.
        headers = os.fsdecode((work / "headers").read_bytes()).replace("\\ ", " ")
        return made._replace(entry=made.entry._replace(uses_harness=f"{HARNESS}/" in headers))

    def link(
        self, name: str, objects: Sequence[Artifact], flags: Sequence[str], owners: Sequence[str]
    ) -> NvccResult:
        """`owners` has each object's target, where there are several."""
        work, files, renamed = self._new_folder(), [made.path for made in objects], ""
        if owners:
            files, renamed = symbols.separated(files, owners, work, self._inputs.env)
        sources = {}
        for number, (file, made) in enumerate(zip(files, objects)):
            (work / f"{number}.o").symlink_to(file)  # nvcc goes by the ending of a file's name
            sources[f"{self._relative(work)}/{number}.o"] = made.name
        first = next(iter(sources), "")
        done = self._run(work, [*sources, *flags], first, f"{name} does not link", sources)
        warnings = f"{renamed}\n{done.entry.warnings}".strip()
        return done._replace(entry=done.entry._replace(warnings=warnings))

    def _new_folder(self) -> Path:
        work = self._scratch / unique_name()
        (work / "result").mkdir(parents=True)
        return work

    def _relative(self, work: Path) -> str:
        """nvcc passes paths through a shell, and `dir` may have any character in it."""
        return os.path.relpath(work, self._inputs.root)

    def _run(
        self,
        work: Path,
        arguments: Sequence[str],
        subject: str,
        failure: str,
        sources: Optional[Mapping[str, str]] = None,
    ) -> NvccResult:
        """`subject` is a file that it must read. `sources` has that of each object it links."""
        nvcc, draft = self._toolchain.nvcc, self._relative(work)
        ccbin = ["-ccbin", self._toolchain.ccbin] if self._toolchain.ccbin else []
        gencodes = [arch.gencode for arch in self._archs]
        fixed = {**FIXED_VARIABLES, "PWD": self._inputs.root, **dict.fromkeys(_TEMPORARY, draft)}
        env = {**self._inputs.env, **fixed}
        command = [nvcc, *ccbin, *gencodes, *arguments, "-o", f"{draft}/output"]
        shown = tuple(word.removeprefix(f"{draft}/") for word in command)
        self._announce(shown)
        started_ns = time.time_ns()
        process = self._job.spawn(
            command,
            cwd=self._inputs.root,
            env=tracer.tracing(env, self._tracer, work / "trace") if self._tracer else env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        try:
            said, _ = process.communicate(timeout=self._timeout_s)
        except subprocess.TimeoutExpired as expired:
            with process:
                end_child(process.pid)
            raise too_long(failure, expired.timeout) from None
        kernels, messages = nvcc_output.resources(os.fsdecode(said), env)
        if sources:
            messages = nvcc_output.with_sources(messages, sources)
        if process.returncode:
            raise explained(self._job, self._toolchain, failure, messages)
        output = (work / "output").rename(work / "result" / "output")
        entry = CacheEntry(
            {}, {}, read_content(output), kernels=kernels, warnings=messages, command=shown
        )
        if self._untraced:
            return NvccResult(output, entry, self._untraced)
        try:
            trace = read_trace(work / "trace", process.pid, nvcc)
            self._require_read(trace, subject)
            trace = self._without_own(trace, fixed)
            states = observed.states(trace, self._inputs, started_ns)
        except UnknownInput as reason:
            return NvccResult(output, entry, str(reason))
        return NvccResult(output, entry._replace(inputs=states))

    def _require_read(self, trace: Accesses, subject: str) -> None:
        """A wrapper may hand the work to a container, where it is out of sight."""
        wanted = os.path.realpath(os.path.join(self._inputs.root, subject))
        name = os.path.basename(subject)
        if subject and wanted not in (os.path.realpath(p) for p in trace.read if p.endswith(name)):
            raise UnknownInput(f"{self._toolchain.nvcc} has its work done where it cannot be seen")

    def _without_own(self, trace: Accesses, fixed: Mapping[str, str]) -> Accesses:
        """Leaves out our variables, its temporary files, and the objects, which its recipe has."""
        cache = f"{os.path.realpath(self._job.site.state / 'cache')}/"
        return trace._replace(
            signatures={
                path: seen
                for path, seen in trace.signatures.items()
                if self._scratch.name not in path and not path.startswith(cache)
            },
            variables=trace.variables - fixed.keys(),
        )


def too_long(failure: str, limit_s: float) -> Failed:
    return Failed(f"{failure} within {limit_s:g} s; allow longer with --compile-timeout")


def explained(job: Job, toolchain: Toolchain, failure: str, evidence: str) -> Error:
    """The error for a step that has failed, given what it printed."""
    if re.search(r"unsupported (GNU|clang) version", evidence):
        return HostError(
            f"{toolchain.host_compiler} is too new for nvcc {toolchain.version}",
            where=job.site.name,
            evidence=evidence,
            fix="name an older compiler as `ccbin` in hosts.yaml, such as `ccbin: g++-13`",
        )
    disk = shutil.disk_usage(job.site.state)
    if "No space left on device" in evidence or (disk.total and disk.free < _FULL_BYTES):
        return HostError(
            f"{failure}, and the disk has only {disk.free / (1 << 20):,.1f} MiB free",
            where=f"{job.site.name}:{job.site.mirror}",
            evidence=evidence,
            fix="free some space and run the command again",
        )
    return Failed(failure, evidence=evidence, fix=nvcc_output.arch_hint(evidence))

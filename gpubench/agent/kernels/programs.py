"""Turns a built revision's tests and benches into processes."""

import glob
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, Optional

from gpubench.agent.build.builder import Product
from gpubench.agent.build.make import run_shell
from gpubench.agent.build.targets import HARNESS_LIBRARY, LIBRARY, Program, Revision, Target
from gpubench.agent.errors import Failed
from gpubench.agent.gpus.watch import Watch, clocks_of, doubts
from gpubench.agent.jobs.streaming import stream
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels.output import Reader
from gpubench.agent.kernels.plan import DEFAULT_TIMEOUT_S, Began, Ended, Placed, Running, Status
from gpubench.agent.site import BUNDLE
from gpubench.agent.tree.snapshots import Snapshot


class Invocation(NamedTuple):
    """A program, ready to start."""

    tree: str
    target: Target
    program: Program
    kind: Literal["test", "bench"]
    name: str
    command: tuple[str, ...]
    cwd: Path
    env: dict[str, str]
    # Stands for all the code that it runs. Empty where that is unknown, as for a script.
    code: str = ""


def invocations(
    job: Job, revision: Revision, products: dict[str, Product], target: Target, benches: bool
) -> Iterator[Invocation]:
    """Runs the target's `prepare` first, since that may make the files which `each` names."""
    snapshot = Snapshot(job.site.state, revision.tree).path
    cwd = job.site.mirror if target.uses_mirror else snapshot
    env = {**job.env, "PYTHONUNBUFFERED": "1", "NO_COLOR": "1", "TERM": "dumb"}
    for variable, library in (("GPUBENCH_LIB", LIBRARY), ("GPUBENCH_HARNESS_LIB", HARNESS_LIBRARY)):
        if library in products:
            env[variable] = str(products[library].path)
    if target.prepare:
        run_shell(job, target.prepare, cwd, env, f"`prepare` of {target.name}")
    path = os.pathsep.join(filter(None, [str(BUNDLE), env.get("PYTHONPATH")]))
    kinds: list[tuple[Literal["test", "bench"], Program]] = [("test", p) for p in target.tests]
    kinds += [("bench", program) for program in target.benches if benches]
    for kind, program in kinds:
        base = Invocation(revision.tree, target, program, kind, program.name, (), cwd, env)
        if program.binary:
            product = products[program.binary]
            code = "" if target.uses_mirror else product.key
            base = base._replace(command=(str(product.path),), code=code)
        elif program.script:
            command = (job.site.interpreter, str(cwd / program.script))
            base = base._replace(command=command, env={**env, "PYTHONPATH": path})
        else:
            base = base._replace(command=(str(cwd / os.path.expanduser(program.path)),))
        yield from _expand(base._replace(command=base.command + program.args))


def _expand(base: Invocation) -> Iterator[Invocation]:
    if not base.program.each:
        yield base
        return
    root = os.path.join(base.cwd, "")
    pattern = os.path.join(glob.escape(root), os.path.expanduser(base.program.each))
    matches = sorted(match.removeprefix(root) for match in glob.glob(pattern, recursive=True))
    if not matches:
        raise Failed(
            f"no file matches `each: {base.program.each}` of {base.name}",
            where=root,
            fix="check the pattern, and that the files are synced or made by `prepare`",
        )
    for match in matches:
        argument = f"./{match}" if match.startswith("-") else match
        code = "" if os.path.isabs(match) else base.code
        yield base._replace(
            name=f"{base.name} {match}", command=(*base.command, argument), code=code
        )


class Launcher:
    """Runs invocations one at a time, on the job's card, and journals each."""

    def __init__(self, job: Job, placed: Placed, running: Running) -> None:
        self._job, self._running = job, running
        self.placed = placed
        self._numbers = itertools.count(1)

    def run(self, invocation: Invocation, process: int = 0, processes: int = 1) -> Status:
        number = self._begin(invocation, process, processes)
        reader = Reader(self._job.emit, number, invocation.program, invocation.kind == "bench")
        label = re.sub(r"[^\w.=-]+", "_", invocation.name)[-100:]
        out = self._job.folder.out / f"{number:03}-{label}"
        out.mkdir(parents=True)
        env = {**invocation.env, **self._variables(process, processes), "GPUBENCH_OUT": str(out)}
        timeout_s = self._running.timeout_s or invocation.program.timeout_s or DEFAULT_TIMEOUT_S
        try:
            with Watch(self._job.env, self.placed.gpu) as watch:
                end = stream(
                    self._job,
                    invocation.command,
                    invocation.cwd,
                    env,
                    reader.output,
                    reports=reader.reports,
                    timeout_s=timeout_s,
                )
        except Failed as error:
            return self._end(Ended(number, "failed", error.problem.what))
        finally:
            with suppress(OSError):
                out.rmdir()
        status, reason = reader.verdict(end, self._running)
        clocks = clocks_of(watch.samples)
        warnings = doubts(clocks) if invocation.kind == "bench" else ()
        return self._end(Ended(number, status, reason, end.seconds, False, clocks, warnings))

    def pass_over(self, invocation: Invocation, reason: Optional[str]) -> Status:
        """Journals a program that is not run: skipped for a reason, or else passed earlier."""
        number = self._begin(invocation, 0, 1)
        if reason is None:
            return self._end(Ended(number, "passed", reused=True))
        return self._end(Ended(number, "skipped", reason))

    def _begin(self, invocation: Invocation, process: int, processes: int) -> int:
        number = next(self._numbers)
        tree, target, kind = invocation.tree, invocation.target.name, invocation.kind
        self._job.emit(Began(number, tree, target, invocation.name, kind, process, processes))
        return number

    def _end(self, ended: Ended) -> Status:
        self._job.emit(ended)
        return ended.status

    def _variables(self, process: int, processes: int) -> dict[str, str]:
        return {
            "CUDA_VISIBLE_DEVICES": self.placed.gpu.uuid if self.placed.gpu else "",
            "GPUBENCH_SHARED": "1" if self.placed.shared else "",
            "GPUBENCH_CASES": "\n".join(self._running.cases),
            "GPUBENCH_VARIANTS": "\n".join(self._running.variants),
            "GPUBENCH_PROCESS": str(process),
            "GPUBENCH_PROCESSES": str(processes),
        }

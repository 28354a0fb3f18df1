"""Runs a job's programs one at a time, on its card and on that card's terms, and journals each."""

import itertools
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Optional

from gpubench.agent.gpus import quiet
from gpubench.agent.gpus.choice import said_shared
from gpubench.agent.gpus.clocks import Period, Reading, clocks_of, doubts
from gpubench.agent.gpus.lease import Lease
from gpubench.agent.gpus.watch import Watch
from gpubench.agent.jobs.streaming import stream
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels import suites
from gpubench.agent.kernels.output import Reader
from gpubench.agent.kernels.programs import Invocation
from gpubench.agent.kernels.tools import Tool
from gpubench.contract.caveats import NOT_CORRECTED
from gpubench.contract.errors import Failed, Refused
from gpubench.contract.events import Note
from gpubench.contract.gpus import Gpu
from gpubench.contract.kernels import (
    DEFAULT_TIMEOUT_S,
    Began,
    Ended,
    KernelPlan,
    Placed,
    ProgramStatus,
    ResultDoubts,
    RunSettings,
)
from gpubench.contract.site import VISIBLE_DEVICES

# How long nvidia-smi's figure for the load can still hold a program that has ended.
_ECHO_S = 1.5
_REPEAT_PIECES = 2000
_OVERLAPPED = "not corrected: the program cannot be paced, and overlapped another process's work"
_IN_A_LULL = "not paced: the shared GPU was quiet before and after, but may not have been between"
_GAPLESS = "the GPU's other work never pauses, so this job interrupts it, within its `duty`"
_UNDER_MPS = (
    "is shared through MPS: a fault in a kernel, or ending a program in mid-kernel, can bring down"
    " every other client, the service too; `allow_mps: false` on the host forbids this"
)


def would_stall(job: Job, gpus: Sequence[Gpu]) -> Refused:
    return Refused(
        f"{said_shared(gpus)}, and profiling would stall the other users",
        where=job.site.name,
        evidence="Nsight Compute replays each kernel dozens of times, unpaced",
        fix="choose an idle GPU with --gpu, or accept the stall with --force",
    )


class Launcher:
    def __init__(
        self, job: Job, plan: KernelPlan, lease: Optional[Lease], driver: str, tool: Tool
    ) -> None:
        self._job, self.plan, self._lease, self._tool = job, plan, lease, tool
        self._numbers = itertools.count(1)
        self._patience_s = plan.running.patience_s
        self._known_unpaced: set[str] = set()
        self._gapless = self._said_gapless = False
        self.placed = Placed(driver=driver)
        self._announce()

    def run(self, invocation: Invocation, process: int = 0, processes: int = 1) -> Ended:
        """If a neighbour arrives meanwhile, what it measured is dropped and it runs again."""
        while (ended := self._attempt(invocation, process, processes)).discarded:
            assert self._lease
            text = f"another process arrived on GPU {self._lease.gpu.number} during the run"
            self._job.emit(Note(text, warning=True))
            self._lease.share()
            self._announce()
        if invocation.kind == "test" and ended.status == "failed":
            self._tool.look_into(invocation, ended, self.placed.sharing, self._repeat)
        return ended

    def pass_over(self, invocation: Invocation, status: ProgramStatus, reason: str) -> Ended:
        """Journals a program that is not run."""
        ended = Ended(self._begin(invocation, 0, 1).program, status, reason)
        self._job.emit(ended)
        return ended

    def variables(self) -> dict[str, str]:
        """What tells any process which card to use, and how."""
        sharing = self.placed.sharing
        return {
            VISIBLE_DEVICES: self._lease.device if self._lease else "",
            "GPUBENCH_SHARED": "1" if sharing else "",
            "GPUBENCH_MPS": "1" if sharing and sharing.mps else "",
            "GPUBENCH_DUTY": repr(sharing.duty) if sharing else "",
            "GPUBENCH_GAPLESS": "1" if self._gapless else "",
            "GPUBENCH_RESERVE": str(sharing.reserve_bytes) if sharing else "",
        }

    def _announce(self) -> None:
        if self._lease:
            gpu, sharing = self._lease.gpu, self._lease.sharing
            self.placed = Placed(gpu, self.placed.driver, bool(sharing), sharing)
            if sharing and self.plan.goal == "profile" and not self.plan.running.force:
                raise would_stall(self._job, [gpu])
            if sharing and sharing.mps:
                self._job.emit(Note(f"GPU {gpu.number} {_UNDER_MPS}", warning=True))
            if sharing and gpu.free_bytes is None:
                text = f"GPU {gpu.number} hides its free memory: only the harness keeps the reserve"
                self._job.emit(Note(text, warning=True))
        self._job.emit(self.placed)

    def _attempt(self, invocation: Invocation, process: int, processes: int) -> Ended:
        lease, unpaced = self._lease, self.placed.shared and not invocation.harnessed
        was_quiet = self._wait_for_turn(invocation, unpaced)
        if lease:
            lease.require_room()
        began = self._begin(invocation, process, processes)
        number, out = began.program, self._job.folder.out / began.file_name
        reader = Reader(self._job.emit, number, invocation, self.plan.running, self._tool)
        out.mkdir(parents=True)
        try:
            with Watch(self._job, lease, restartable=True, paced=not unpaced) as watch:
                end = stream(
                    self._job,
                    [*self._tool.command(out, invocation.harnessed), *invocation.arguments(out)],
                    invocation.cwd,
                    self._environment(invocation, process, processes, out),
                    reader.output,
                    reports=reader.reports,
                    timeout_s=self._timeout_s(invocation),
                    overdue=invocation.overdue,
                )
            if lease and not lease.sharing and (watch.displaced or lease.has_company()):
                reason = "another process arrived on the GPU, so it runs again"
                ended = Ended(number, "skipped", reason, end.seconds, discarded=True)
            else:
                clocks = clocks_of(watch.readings)
                ended = Ended(number, *reader.verdict(end, out), end.seconds, clocks=clocks)
                framework = invocation.program.framework
                ended = suites.reported(self._job.emit, framework, out, ended, reader.causes)
                if invocation.kind == "bench":
                    ended = _with_clock_doubts(ended, watch.readings, reader.timed)
                    if unpaced:
                        ended = self._as_unpaced(ended, was_quiet and not watch.saw_requests)
        except Failed as error:
            ended = Ended(number, "failed", error.problem.what)
        finally:
            with suppress(OSError):
                out.rmdir()
        if reader.gaps_come is not None:
            self._learn_of_gaps(reader.gaps_come)
        self._job.emit(ended)
        return ended

    def _repeat(self, invocation: Invocation) -> str:
        """What it writes is dropped: the run keeps the files of the attempt that it judged."""
        if self._lease:
            self._lease.require_room()
        (out := self._job.folder.bin / "repeated").mkdir(parents=True, exist_ok=True)
        pieces: deque[str] = deque(maxlen=_REPEAT_PIECES)
        env, limit = self._environment(invocation, 0, 1, out), self._timeout_s(invocation)
        with Watch(self._job, self._lease, restartable=True):
            stream(
                self._job, invocation.command, invocation.cwd, env, pieces.append, timeout_s=limit
            )
        return "".join(pieces)

    def _learn_of_gaps(self, come: bool) -> None:
        """So that each program does not wait in vain again."""
        self._gapless = not come
        if self._gapless and not self._said_gapless:
            self._said_gapless = True
            self._job.emit(Note(_GAPLESS))

    def _wait_for_turn(self, invocation: Invocation, unpaced: bool) -> bool:
        """Returns whether the moment is known to be quiet."""
        if unpaced and invocation.program.name not in self._known_unpaced:
            self._known_unpaced.add(invocation.program.name)
            text = f"{invocation.program.name} does not use the harness, so it cannot be paced"
            self._job.emit(Note(text, warning=True))
        gpu = self.placed.gpu if self.placed.shared else None
        if self.plan.running.when_idle:
            return quiet.wait(self._job, gpu)
        if unpaced and not quiet.wait(self._job, gpu, self._patience_s):
            self._patience_s = 0  # a neighbour that never rests is not waited for again
            return False
        return unpaced

    def _as_unpaced(self, ended: Ended, quiet_so_far: bool) -> Ended:
        if quiet_so_far and quiet.wait(self._job, self.placed.gpu, _ECHO_S):
            return ended._replace(warnings=(*ended.warnings, _IN_A_LULL))
        return ended._replace(warnings=(*ended.warnings, _OVERLAPPED), caveats=(NOT_CORRECTED,))

    def _timeout_s(self, invocation: Invocation) -> float:
        return self.plan.running.timeout_s or invocation.program.timeout_s or DEFAULT_TIMEOUT_S

    def _begin(self, invocation: Invocation, process: int, processes: int) -> Began:
        number = next(self._numbers)
        subject = invocation.tree, invocation.target.name, invocation.name, invocation.kind
        label = self.plan.labels[invocation.revision] if self.plan.labels else ""
        began = Began(number, *subject, process, processes, invocation.revision, label)
        self._job.emit(began)
        return began

    def _environment(
        self, invocation: Invocation, process: int, processes: int, out: Path
    ) -> dict[str, str]:
        # A test that passes is taken to have passed whole.
        filters = self.plan.running if invocation.kind == "bench" else RunSettings()
        return {
            **invocation.env,
            **self.variables(),
            "GPUBENCH_CASES": "\n".join(filters.cases),
            "GPUBENCH_VARIANTS": "\n".join(invocation.only_variants or filters.variants),
            "GPUBENCH_PROCESS": str(process),
            "GPUBENCH_PROCESSES": str(processes),
            "GPUBENCH_PROFILE": "1" if self.plan.goal == "profile" else "",
            "GPUBENCH_TRIALS": "1",
            "GPUBENCH_OUT": str(out),
            **({} if filters.seed is None else {"GPUBENCH_SEED": str(filters.seed)}),
        }


def _with_clock_doubts(
    ended: Ended, readings: Sequence[Reading], timed: Mapping[tuple[str, str], Sequence[Period]]
) -> Ended:
    """A figure that does not say when it was timed is touched by all that happened."""
    if not any(timed.values()):
        return ended._replace(warnings=doubts(ended.clocks))
    found = (ResultDoubts(*key, doubts(clocks_of(readings, when))) for key, when in timed.items())
    return ended._replace(doubts=tuple(each for each in found if each.warnings))

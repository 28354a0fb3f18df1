"""The job behind `gpubench debug`."""

import mmap
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from gpubench.agent.gpus import choice, lease, service
from gpubench.agent.gpus.watch import Watch
from gpubench.agent.interactive import console
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels import runner
from gpubench.agent.kernels.ctest_commands import single_tests
from gpubench.agent.kernels.launcher import Launcher
from gpubench.agent.kernels.programs import BuiltTarget, Invocation, invocations
from gpubench.agent.kernels.schedule import prepare
from gpubench.agent.kernels.tools import Tool
from gpubench.agent.process.commands import output_of
from gpubench.contract.build import Program
from gpubench.contract.debugging import DebugPlan
from gpubench.contract.errors import BadInput, Failed, HostError, Refused
from gpubench.contract.events import Note
from gpubench.contract.gpus import Gpu
from gpubench.contract.jobs import Exited
from gpubench.contract.toolchain import find_tool

_SNAPSHOT = re.compile(rb"/\.gpubench/snapshots/([0-9a-f]{24})")
_STALL = "a breakpoint in a kernel can stall everything else on its card"
_FORCE = "choose an idle GPU with --gpu, or accept the stall with --force"


def debug(job: Job, plan: DebugPlan) -> None:
    equipment, forced = runner.equip(job, plan.build), plan.build.running.force
    if not forced and lease.only_shared(job, plan.build.gpu, equipment.cards):
        raise _shared(job, [card.gpu for card in equipment.cards])
    debugger = _debugger(job, has_gpu=bool(equipment.cards))
    service.watch(job)
    with ExitStack() as folders:
        (place,) = runner.ready_to_run(job, equipment, folders)
        held = lease.acquire(job, plan.build.gpu, equipment.cards) if equipment.cards else None
        if held and held.sharing and not forced:
            raise _shared(job, [held.gpu])
        launcher = Launcher(job, equipment.plan, held, equipment.driver, Tool())
        prepare(job, place, launcher, held)
        program = _the_one(job, place, plan.name)
        # What it writes there is kept, like all that a program writes beside itself.
        (out := job.folder.bin / place.tree / "out").mkdir(parents=True, exist_ok=True)
        env = {**program.env, **launcher.variables(), "GPUBENCH_OUT": str(out)}
        settings = [
            "set breakpoint pending on",  # a script loads its kernels later
            *_source_folders(job, (each.path for each in place.products.values()), place.tree),
        ]
        command = [debugger, "-q", *(word for line in settings for word in ("-iex", line))]
        command += ["--args", *program.command, *plan.arguments]
        with Watch(job, held, restartable=not forced) as watch:
            status = console.run(job, command, program.cwd, env, plan.window)
    if held and watch.displaced:
        what = f"the debugger was ended, because another process arrived on GPU {held.gpu.number}"
        raise Refused(what, where=job.site.name, evidence=_STALL, fix=_FORCE)
    job.emit(Exited(status))


def _shared(job: Job, gpus: Sequence[Gpu]) -> Refused:
    return Refused(choice.said_shared(gpus), where=job.site.name, evidence=_STALL, fix=_FORCE)


def _debugger(job: Job, has_gpu: bool) -> str:
    """cuda-gdb is often there without the libraries that it needs."""
    cuda_gdb = find_tool("cuda-gdb", job.site, job.env)
    if cuda_gdb and output_of([cuda_gdb, "--version"], job.env):
        return cuda_gdb
    lack = f"{cuda_gdb} does not start" if cuda_gdb else "the host has no cuda-gdb"
    if not (gdb := find_tool("gdb", job.site, job.env)):
        fix = "install the CUDA toolkit's cuda-gdb, or add its folder to the PATH in `setup`"
        raise HostError(f"{lack}, and there is no gdb", where=job.site.name, fix=fix)
    job.emit(Note(f"{lack}, so this is gdb, which cannot stop inside a kernel", warning=has_gpu))
    return gdb


def _the_one(job: Job, place: BuiltTarget, name: str) -> Invocation:
    """Only the host knows the names of a CMake project's tests and programs."""
    programs = []
    for each in invocations(job, place):
        programs += single_tests(each) if each.program.framework == "ctest" else [each]
    entries = {program.name for program in place.target.tests + place.target.benches}
    if place.target.cmake and name not in entries:
        bare = place.target._replace(
            tests=(Program(name, path=name.partition("/")[2]),), benches=()
        )
        named = [each for each in programs if each.name == name]
        programs = named or invocations(job, place._replace(target=bare))
    if programs and programs[0].refusal:
        raise Failed(f"{name} cannot be started: {programs[0].refusal}")
    if len({program.command for program in programs}) != 1:
        raise BadInput(
            f"{name} stands for {len(programs)} commands",
            evidence="\n".join(program.name for program in programs[:20]),
            fix="name one of these, in quotes if it has a space",
        )
    return programs[0]


def _source_folders(job: Job, binaries: Iterable[Path], tree: str) -> list[str]:
    """A cached object names the snapshot that it was compiled in, which may be gone by now."""
    trees: set[bytes] = set()
    for path in binaries:
        with suppress(OSError, ValueError), path.open("rb") as file:
            trees.update(_SNAPSHOT.findall(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)))
    snapshots = os.path.realpath(job.site.state / "snapshots")
    now = _quoted(f"{snapshots}/{tree}")
    earlier = (_quoted(f"{snapshots}/{each.decode()}") for each in sorted(trees))
    return [f"set substitute-path {folder} {now}" for folder in earlier]


def _quoted(path: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", path) + '"'

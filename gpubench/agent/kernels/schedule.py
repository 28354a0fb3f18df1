"""The order of a job's programs: tests first, then the benches that they vouch for."""

from collections.abc import Sequence
from typing import Optional

from gpubench.agent.build.make import before_prepare, run_shell
from gpubench.agent.gpus import lease
from gpubench.agent.gpus.choice import Card
from gpubench.agent.gpus.driver import hold_open
from gpubench.agent.gpus.watch import Watch
from gpubench.agent.hostfiles import patches
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels.launcher import Launcher
from gpubench.agent.kernels.programs import BuiltTarget, Invocation, environment, invocations
from gpubench.agent.kernels.tools import Tool
from gpubench.contract.arch import Arch
from gpubench.contract.build import Target
from gpubench.contract.caveats import NOT_CORRECTED
from gpubench.contract.errors import Failed, together
from gpubench.contract.kernels import DEFAULT_PROCESSES, KernelPlan, ProgramStatus


def run_all(
    job: Job,
    plan: KernelPlan,
    places: Sequence[BuiltTarget],
    cards: Sequence[Card],
    driver: str,
    tool: Tool,
) -> None:
    held = lease.acquire(job, plan.gpu, cards) if cards else None
    hold_open(job, held)
    launcher = Launcher(job, plan, held, driver, tool)
    patches.announce(job.emit)
    for place in places:
        if place.can_run and _suits(place.target, launcher, plan.building.archs):
            prepare(job, place, launcher, held)
    programs = []
    for program in invocations(job, *places):
        if _suits(program.target, launcher, plan.building.archs):
            programs.append(program)
        else:
            reason = f"it is for {', '.join(program.target.archs or plan.building.archs)}"
            launcher.pass_over(program, "skipped", f"{reason}, which this GPU does not run")

    faults: list[str] = []
    tested: list[tuple[Invocation, ProgramStatus]] = []
    # No earlier pass is reused: a test may read any file, library or variable of the host's.
    for test in (program for program in programs if program.kind == "test"):
        if test.refusal:
            status = launcher.pass_over(test, "failed", test.refusal).status
        else:
            status = launcher.run(test).status
        tested.append((test, status))
        if status == "failed":
            faults.append(f"test {_title(plan, test)} failed")

    cleared = []
    for bench in (program for program in programs if program.kind == "bench"):
        objection = _objection(bench, _vouching(bench, tested))
        if bench.refusal:
            launcher.pass_over(bench, "failed", bench.refusal)
            faults.append(f"bench {_title(plan, bench)} failed")
        elif objection and plan.goal == "bench":
            launcher.pass_over(bench, "skipped", objection)
            faults.append(f"bench {_title(plan, bench)} was not run: {objection}")
        else:
            cleared.append(bench)
    faults += _bench(plan, launcher, cleared)
    unbuilt = [problem for place in places for problem in place.failures.values()]
    if unbuilt or faults:
        raise together([*unbuilt, *(Failed(fault).problem for fault in faults)])


def prepare(job: Job, place: BuiltTarget, launcher: Launcher, held: Optional[lease.Lease]) -> None:
    if script := place.target.prepare:
        before_prepare(job, place.revision, place.tree, place.target, launcher.plan.building)
        env = {**environment(job, place), **launcher.variables()}
        with Watch(job, held):
            run_shell(job, script, place.cwd, env, f"`prepare` of {place.target.name}")


def _suits(target: Target, launcher: Launcher, archs: Sequence[str]) -> bool:
    gpu, wanted = launcher.placed.gpu, target.archs or archs
    if not (gpu and gpu.arch and wanted):
        return True
    return any(Arch.of(name).runs_on(Arch.of(gpu.arch)) for name in wanted)


def _vouching(
    bench: Invocation, tested: Sequence[tuple[Invocation, ProgramStatus]]
) -> set[ProgramStatus]:
    """How its target's tests ended. In a folder of programs, each is judged by its own run."""
    subject, binary = (bench.revision, bench.target.name), bench.program.binary
    ours = [(t.program, status) for t, status in tested if (t.revision, t.target.name) == subject]
    if binary and any(test.one_of_many and test.binary == binary for test, _ in ours):
        return {status for test, status in ours if test.binary == binary or not test.one_of_many}
    return {status for _, status in ours}


def _bench(plan: KernelPlan, launcher: Launcher, benches: list[Invocation]) -> list[str]:
    faults = []
    names = [bench.name for bench in benches]
    processes = plan.running.processes or (DEFAULT_PROCESSES if launcher.placed.gpu else 1)
    for process in range(processes):
        # Revisions take turns to go first, so that drift over the run favours neither.
        order = -1 if process % 2 else 1
        for bench in sorted(benches, key=lambda b: (names.index(b.name), order * b.revision)):
            ended = launcher.run(bench, process, processes)
            # Repeats serve a verdict. Where there can be none, they would only hurt the neighbour.
            futile = NOT_CORRECTED in ended.caveats and not plan.running.processes
            if ended.status != "passed" or futile:
                benches.remove(bench)
            if ended.status == "failed":
                faults.append(f"bench {_title(plan, bench)} failed")
    return faults


def _title(plan: KernelPlan, program: Invocation) -> str:
    return program.name + (f" of {plan.labels[program.revision]}" if program.revision else "")


def _objection(bench: Invocation, tests: set[ProgramStatus]) -> str:
    """No figure without a passed check. The harness makes its own; other benches need a test's."""
    if "failed" in tests:
        return "a test of its target failed"
    if bench.program.needs_a_test and "passed" not in tests:
        return (
            "it has no check of its own, and no test of its target has passed;"
            " if it does check its results, give its entry `checks_itself: true`"
        )
    return ""

"""The order of a job's programs: tests first, then the benches that they vouch for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Optional

from gpubench.agent.errors import Failed
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels.plan import DEFAULT_PROCESSES, Placed, Plan, Status
from gpubench.agent.kernels.programs import Invocation, Launcher
from gpubench.agent.tree.manifest import key_of
from gpubench.agent.tree.snapshots import Snapshot


def run_all(job: Job, plan: Plan, launcher: Launcher, programs: Sequence[Invocation]) -> None:
    faults: list[str] = []
    tested: dict[tuple[str, str], set[Status]] = {}
    for test in (program for program in programs if program.kind == "test"):
        status = _test(job, launcher, test, reuse=plan.goal == "bench")
        tested.setdefault((test.tree, test.target.name), set()).add(status)
        if status == "failed":
            faults.append(f"test {test.name} failed")

    cleared = []
    for bench in (program for program in programs if program.kind == "bench"):
        objection = _objection(bench, tested.get((bench.tree, bench.target.name), set()))
        if objection:
            launcher.pass_over(bench, objection)
            faults.append(f"bench {bench.name} was not run: {objection}")
        else:
            cleared.append(bench)

    processes = plan.running.processes or (DEFAULT_PROCESSES if launcher.placed.gpu else 1)
    for process in range(processes):
        # Revisions take turns to go first, so that drift over the run favours neither.
        trees = [revision.tree for revision in plan.revisions][:: -1 if process % 2 else 1]
        names = [bench.name for bench in cleared]
        for bench in sorted(cleared, key=lambda b: (names.index(b.name), trees.index(b.tree))):
            status = launcher.run(bench, process, processes)
            if status != "passed":
                cleared.remove(bench)
            if status == "failed":
                faults.append(f"bench {bench.name} failed")
    if faults:
        raise Failed(faults[0], evidence="\n".join(faults[1:]))


def _objection(bench: Invocation, tests: set[Status]) -> str:
    """No figure without a passed check. The harness makes its own; other benches need a test's."""
    if "failed" in tests:
        return "a test of its target failed"
    if bench.program.rows and "passed" not in tests:
        return "it has no check of its own, and no test of its target has passed"
    return ""


def _test(job: Job, launcher: Launcher, test: Invocation, reuse: bool) -> Status:
    proof = _proof(job, launcher.placed, test)
    if reuse and proof and proof.exists():
        return launcher.pass_over(test, None)
    if proof:
        proof.unlink(missing_ok=True)
    status = launcher.run(test)
    if proof and status == "passed":
        proof.parent.mkdir(exist_ok=True)
        proof.touch()
    return status


def _proof(job: Job, placed: Placed, test: Invocation) -> Optional[Path]:
    """A file that says: this binary passed on this tree and this kind of card.

    It goes when the snapshot does. A script's code includes the host's packages, so has none.
    """
    if not test.code:
        return None
    card = placed.gpu.name if placed.gpu else ""
    key = key_of(test.code, test.name, test.program, card, placed.driver, job.site)
    return Snapshot(job.site.state, test.tree).passed / key

"""Carries out a plan: equip, build, and, for `test` and `bench`, take a card and run."""

import os
from collections.abc import Sequence
from contextlib import ExitStack

from gpubench.agent.build import arch, toolchain
from gpubench.agent.build.arch import Arch
from gpubench.agent.build.builder import Product, build
from gpubench.agent.build.make import holding_mirror, make
from gpubench.agent.errors import BadInput, HostError
from gpubench.agent.events import Note
from gpubench.agent.gpus import lease, smi
from gpubench.agent.gpus.smi import Gpu, Survey
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels.plan import Equipped, Placed, Plan
from gpubench.agent.kernels.programs import Launcher, invocations
from gpubench.agent.kernels.schedule import run_all
from gpubench.agent.tree.snapshots import Snapshot


def run(job: Job, plan: Plan) -> None:
    survey = _survey(job, plan)
    cards = lease.permitted(survey.gpus, plan.gpu.permitted, job.site.name) if survey.gpus else []
    names = plan.building.archs or sorted({gpu.arch for gpu in cards if gpu.arch}) or [arch.DEFAULT]
    archs = [Arch.of(name) for name in names]
    if plan.goal != "build":
        cards = _able_to_run(job, cards, archs)
    tools = toolchain.choose(job.site, job.env, archs, survey.cuda if plan.goal != "build" else "")
    job.emit(Equipped(os.uname().nodename, tools, tuple(names)))

    with ExitStack() as stack:
        products = []
        for revision in plan.revisions:
            snapshot = Snapshot(job.site.state, revision.tree)
            products.append(build(job, revision, tools, archs, plan.building))
            if any(t.make or (t.prepare and plan.goal != "build") for t in revision.targets):
                stack.enter_context(holding_mirror(job, snapshot))
            for target in revision.targets:
                if target.make:
                    make(job, target, snapshot, tools, archs, plan.building.rebuild)
        if plan.goal != "build":
            _run_programs(job, plan, products, survey, cards)


def _run_programs(
    job: Job, plan: Plan, products: list[dict[str, Product]], survey: Survey, cards: list[Gpu]
) -> None:
    gpu = lease.acquire(job, cards) if cards else None
    placed = Placed(gpu, survey.driver, shared=bool(gpu and gpu.shared))
    job.emit(placed)
    try:
        programs = [
            invocation
            for revision, built in zip(plan.revisions, products)
            for target in revision.targets
            for invocation in invocations(job, revision, built, target, plan.goal == "bench")
        ]
        run_all(job, plan, Launcher(job, placed, plan.running), programs)
    finally:
        for revision in plan.revisions:
            _check_snapshot(job, Snapshot(job.site.state, revision.tree))


def _survey(job: Job, plan: Plan) -> Survey:
    """nvidia-smi can take a second, which a build that knows its architectures need not spend."""
    satisfied = not plan.gpu.required or os.path.exists("/dev/nvidiactl")
    if plan.goal == "build" and plan.building.archs and satisfied:
        return Survey()
    survey = smi.survey(job.env)
    if not survey.gpus and plan.gpu.required:
        raise HostError(
            "no GPU was found",
            where=job.site.name,
            evidence="nvidia-smi lists none" if smi.find(job.env) else "there is no nvidia-smi",
            fix="see `gpubench doctor`; to work without one, set `require_gpu: false` on this host",
        )
    return survey


def _able_to_run(job: Job, cards: Sequence[Gpu], archs: Sequence[Arch]) -> list[Gpu]:
    able = [g for g in cards if not g.arch or any(a.runs_on(Arch.of(g.arch)) for a in archs)]
    if cards and not able:
        raise BadInput(
            f"code for {', '.join(map(str, archs))} cannot run on {cards[0].name}",
            where=job.site.name,
            fix=f"pass --arch {cards[0].arch}, or correct `arch` in hosts.yaml",
        )
    return able


def _check_snapshot(job: Job, snapshot: Snapshot) -> None:
    """Root can write anywhere, and anyone can add a file. The next sync puts it right."""
    altered, strays = snapshot.flaws(snapshot.require())
    if altered:
        job.emit(Note(f"{min(altered)} was altered in the snapshot while it ran", warning=True))
    if strays:
        text = f"{min(strays)} was written among the sources; write to $GPUBENCH_OUT to get it back"
        job.emit(Note(text))

"""Carries out a plan: equip, build, and, unless that is all, take a card and run.

What only running needs is imported late, since a build with nothing to do is mostly imports.
"""

import copy
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gpubench.agent.build import defines, toolchain
from gpubench.agent.build.builder import Product, build
from gpubench.agent.build.insight import with_insight
from gpubench.agent.build.leaving import leave_outputs
from gpubench.agent.build.make import holding_mirror, make
from gpubench.agent.gpus import choice, smi
from gpubench.agent.gpus.choice import Card
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.tree import workspaces
from gpubench.agent.tree.mirror import against_site
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract import arch
from gpubench.contract.arch import Arch
from gpubench.contract.errors import BadInput, Error, Failed, HostError
from gpubench.contract.events import Note
from gpubench.contract.gpus import Survey
from gpubench.contract.kernels import Equipped, KernelPlan
from gpubench.contract.manifest import key_of
from gpubench.contract.toolchain import Toolchain

if TYPE_CHECKING:
    from gpubench.agent.kernels.programs import BuiltTarget


class Equipment(NamedTuple):
    plan: KernelPlan  # with each target's parameters settled
    tools: Toolchain
    archs: list[Arch]
    cards: list[Card]
    driver: str


def run(job: Job, plan: KernelPlan) -> None:
    equipment = equip(job, plan)
    with ExitStack() as folders:
        if plan.goal == "build":
            build_revision(job, equipment, 0, folders)
            return

        from gpubench.agent.gpus import service
        from gpubench.agent.kernels.schedule import run_all
        from gpubench.agent.kernels.tools import tool_for

        plan, tools, _, cards, driver = equipment
        tool = tool_for(job, plan, tools)
        service.watch(job)
        run_all(job, plan, ready_to_run(job, equipment, folders), cards, driver, tool)


def equip(job: Job, plan: KernelPlan) -> Equipment:
    job.env.update(plan.building.env)
    survey, cards = _survey(job, plan)
    names = plan.building.archs or sorted({c.gpu.arch for c in cards if c.gpu.arch})
    archs = [Arch.of(name) for name in names or [arch.DEFAULT]]
    if plan.goal != "build":
        cards = _able_to_run(job, choice.usable(cards, job.site.name), archs)
    tools = toolchain.choose(job.site, job.env, archs, survey.cuda if plan.goal != "build" else "")
    job.emit(Equipped(os.uname().nodename, tools, tuple(map(str, archs))))
    plan, cards = defines.settle(job, plan, cards, archs)
    revisions = (with_insight(each, plan.building.insight, archs) for each in plan.revisions)
    return Equipment(plan._replace(revisions=tuple(revisions)), tools, archs, cards, survey.driver)


def ready_to_run(job: Job, equipment: Equipment, folders: ExitStack) -> "list[BuiltTarget]":
    """Builds each revision, and gives its targets the folder in which they run."""
    from gpubench.agent.kernels.programs import BuiltTarget
    from gpubench.agent.kernels.strays import keep_strays

    places = []
    for number, revision in enumerate(equipment.plan.revisions):
        products = build_revision(job, equipment, number, folders)
        folders.callback(keep_strays, job, revision.tree, products)
        mirror = workspace = _in_mirror(job, number).site.mirror
        if not all(target.uses_mirror for target in revision.targets):
            workspace = folders.enter_context(_in_workspace(job, number, revision.tree))
        for target in revision.targets:
            cwd = mirror if target.uses_mirror else workspace
            places.append(BuiltTarget(number, revision.tree, target, cwd, products))
    return places


def build_revision(
    job: Job, equipment: Equipment, number: int, folders: ExitStack
) -> dict[str, Product]:
    plan, tools, archs = equipment.plan, equipment.tools, equipment.archs
    revision, building = plan.revisions[number], plan.building
    snapshot = Snapshot(job.site.state, revision.tree)
    products: dict[str, Product] = {}
    try:
        products.update(build(job, revision, tools, archs, building))
        if any(t.make or (t.prepare and plan.goal != "build") for t in revision.targets):
            mirrored = _in_mirror(job, number)
            folders.enter_context(holding_mirror(mirrored, snapshot))
            for target in (target for target in revision.targets if target.make):
                products.update(make(mirrored, target, snapshot, tools, archs, building))
    except Failed as error:
        raise _in_revision(error, plan.labels[number]) if number else error from None
    finally:
        if building.leaves_outputs:
            settings = key_of(archs, tools, building.defines, building.env)
            leave_outputs(job, revision, settings, products)
    return products


def _in_revision(error: Failed, label: str) -> Error:
    what, fix = f"in {label}, {error.problem.what}", "name a revision that builds on this host"
    return error.problem._replace(what=what, where=label, fix=fix).error()


def _in_mirror(job: Job, revision: int) -> Job:
    """The job as a revision's `make` sees it. `dir` is the working tree's; others get their own."""
    if not revision:
        return job
    other = copy.copy(job)
    other.site = against_site(job.site)
    return other


def _survey(job: Job, plan: KernelPlan) -> tuple[Survey, list[Card]]:
    """nvidia-smi can take a second, which a build that knows its architectures need not spend."""
    satisfied = not plan.gpu.required or os.path.exists("/dev/nvidiactl")
    on_login_node = job.site.on_slurm and not job.spec.needs_gpu
    knows_enough = plan.building.archs and satisfied and not defines.has_saved(plan)
    if on_login_node or (plan.goal == "build" and knows_enough):
        return Survey(), []
    survey, host = smi.survey(job.env), job.site.name
    cards = choice.permitted(survey.gpus, plan.gpu.permitted, job.env, host) if survey.gpus else []
    needed_by_tool = plan.goal == "profile" or plan.running.sanitizer
    if not cards and (plan.gpu.required or needed_by_tool):
        evidence = "nvidia-smi lists none" if smi.find(job.env) else "there is no nvidia-smi"
        if survey.gpus:
            evidence = f"CUDA_VISIBLE_DEVICES={job.env['CUDA_VISIBLE_DEVICES']} hides them all"
        otherwise = "; to work without one, set `require_gpu: false` on this host"
        fix = "see `gpubench doctor`" + ("" if needed_by_tool else otherwise)
        if job.spec.through_slurm:
            fix = "ask for one with `gres` under `slurm`, in a partition that `gpubench gpus` lists"
        raise HostError("no GPU was found", where=host, evidence=evidence, fix=fix)
    return survey, cards


def _able_to_run(job: Job, cards: Sequence[Card], archs: Sequence[Arch]) -> list[Card]:
    able = choice.able_to_run(cards, archs)
    if cards and not able:
        raise BadInput(
            f"code for {', '.join(map(str, archs))} cannot run on {cards[0].gpu.name}",
            where=job.site.name,
            fix=f"pass --arch {cards[0].gpu.arch}, or correct `arch` in hosts.yaml",
        )
    return able


@contextmanager
def _in_workspace(job: Job, revision: int, tree: str) -> Iterator[Path]:
    """Another revision has workspaces of its own, so that it never reads the other's outputs."""
    snapshot, series = Snapshot(job.site.state, tree), "against" if revision else "job"
    # The job keeps it until its last process has ended.
    workspace = job.held.enter_context(workspaces.borrowed(snapshot, job, job.folder.lock, series))
    began_ns = time.time_ns()
    try:
        yield workspace.root
    finally:  # a job that fails keeps its figures too
        if altered := workspace.altered(snapshot):
            text = f"{altered[0]} was altered in the workspace, and is put back for the next job"
            job.emit(Note(text, warning=True))
        if written := workspace.written_since(snapshot, began_ns):
            advice = "write to $GPUBENCH_OUT to get it back"
            job.emit(Note(f"{written[0]} was written among the sources; {advice}"))

"""Carries out a plan: equip, build, and, unless that is all, take a card and run.

What only running needs is imported late, since a build with nothing to do is mostly imports.
"""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple, Optional

from gpubench.agent.build import defines, toolchain
from gpubench.agent.build.builder import Product, archs_of
from gpubench.agent.build.insight import with_insight
from gpubench.agent.build.outputs import leave_outputs
from gpubench.agent.gpus import choice, smi
from gpubench.agent.gpus.choice import Card
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels.places import BuiltRevision, build_targets, places_of
from gpubench.contract import arch
from gpubench.contract.arch import Arch
from gpubench.contract.build import Target
from gpubench.contract.errors import BadInput, Error, HostError, together
from gpubench.contract.events import Note
from gpubench.contract.gpus import Survey
from gpubench.contract.journal import BUILD_OUTPUT, Output
from gpubench.contract.kernels import Equipped, KernelPlan
from gpubench.contract.manifest import key_of
from gpubench.contract.toolchain import Toolchain

if TYPE_CHECKING:
    from gpubench.agent.kernels.programs import BuiltTarget


class Equipment(NamedTuple):
    plan: KernelPlan  # with each target's parameters settled
    tools: Optional[Toolchain]  # None on a host without nvcc, if nothing needs it
    archs: list[Arch]
    cards: list[Card]
    driver: str


def run(job: Job, plan: KernelPlan) -> None:
    equipment = equip(job, plan)
    with ExitStack() as folders:
        if plan.building.ahead_of_run:
            _build_ahead(job, equipment, folders)
            return
        if plan.goal == "build":
            build_revision(job, equipment, 0, folders)
            return

        from gpubench.agent.gpus import lease, service
        from gpubench.agent.kernels.crash_sites import CrashFinder
        from gpubench.agent.kernels.launcher import would_stall
        from gpubench.agent.kernels.schedule import run_all
        from gpubench.agent.kernels.tools import tool_for

        plan, tools, archs, cards, driver = equipment
        tool = tool_for(job, plan, tools) or CrashFinder(job, plan, tools, archs)
        guarded = plan.goal == "profile" and not plan.running.force
        if guarded and lease.only_shared(job, plan.gpu, cards):  # known before any compiling
            raise would_stall(job, [card.gpu for card in cards])
        service.watch(job)
        places = ready_to_run(job, equipment, folders, partly=True)
        run_all(job, plan, places, cards, driver, tool)


def equip(job: Job, plan: KernelPlan) -> Equipment:
    job.env.update(plan.building.env)
    survey, cards = _survey(job, plan)
    names = plan.building.archs or sorted({c.gpu.arch for c in cards if c.gpu.arch})
    archs = [Arch.of(name) for name in names or [arch.DEFAULT]]
    targets = [target for revision in plan.revisions for target in revision.targets]
    wanted = [*dict.fromkeys(arch for t in targets for arch in archs_of(t, archs))] or archs
    if plan.goal != "build":
        cards = _able_to_run(job, choice.usable(cards, job.site.name), targets, archs)
    tools = _toolchain(job, plan, wanted, survey)
    job.emit(Equipped(os.uname().nodename, tools, tuple(map(str, wanted))))
    plan, cards = defines.settle(job, plan, cards, wanted)
    revisions = (with_insight(each, plan.building.insight, archs) for each in plan.revisions)
    return Equipment(plan._replace(revisions=tuple(revisions)), tools, archs, cards, survey.driver)


def ready_to_run(
    job: Job, equipment: Equipment, folders: ExitStack, partly: bool = False
) -> "list[BuiltTarget]":
    """Builds each revision, and gives its targets the folder in which they run.

    With `partly`, what fails to build in the working tree is an error only if nothing is left.
    """
    places = []
    for number in range(len(equipment.plan.revisions)):
        built = _attempt(job, equipment, number, folders)
        if not (partly and built.leaves_a_program(equipment.plan.revisions[number])):
            built.require()
        places += places_of(job, equipment.plan, number, built, folders)
    return places


def build_revision(
    job: Job, equipment: Equipment, number: int, folders: ExitStack
) -> dict[str, Product]:
    built = _attempt(job, equipment, number, folders)
    built.require()
    return built.products


def _build_ahead(job: Job, equipment: Equipment, folders: ExitStack) -> None:
    """Errors are shown now, since the queue may be long. The job that follows meets them again."""
    built = _attempt(job, equipment, 0, folders)
    if not built.leaves_a_program(equipment.plan.revisions[0]):
        built.require()
    for problem in dict.fromkeys(built.failures.values()):
        job.emit(Output(BUILD_OUTPUT, f"{problem.evidence}\n"))
        job.emit(Note(f"{problem.what}; the rest is queued", warning=True))


def _attempt(job: Job, equipment: Equipment, number: int, folders: ExitStack) -> BuiltRevision:
    plan, tools, archs = equipment.plan, equipment.tools, equipment.archs
    built, building = build_targets(job, plan, number, tools, archs, folders), plan.building
    if building.leaves_outputs:
        settings = key_of(archs, tools, building.defines, building.env)
        leave_outputs(job, plan.revisions[number], settings, built.products)
    if number and built.failures:
        raise _in_revision(together(list(built.failures.values())), plan.labels[number])
    return built


def _toolchain(
    job: Job, plan: KernelPlan, archs: Sequence[Arch], survey: Survey
) -> Optional[Toolchain]:
    """Programs that need no compiling can do without, though not with the harness."""
    try:
        return toolchain.choose(
            job.site, job.env, archs, survey.cuda if plan.goal != "build" else ""
        )
    except HostError:
        targets = [target for revision in plan.revisions for target in revision.targets]
        library = plan.goal == "build" and plan.revisions[0].library
        if library or any(target.sources or target.has_own_build for target in targets):
            raise
        return None


def _in_revision(error: Error, label: str) -> Error:
    what, fix = f"in {label}, {error.problem.what}", "name a revision that builds on this host"
    return error.problem._replace(what=what, where=label, fix=fix).error()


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


def _able_to_run(
    job: Job, cards: Sequence[Card], targets: Sequence[Target], archs: Sequence[Arch]
) -> list[Card]:
    """Those that run the most targets. The other targets are skipped."""
    counts = [
        sum(bool(choice.able_to_run([c], archs_of(t, archs))) for t in targets) for c in cards
    ]
    if cards and not max(counts):
        place = f"of {targets[0].name}" if targets[0].archs else "in hosts.yaml"
        names = ", ".join(map(str, archs_of(targets[0], archs)))
        raise BadInput(
            f"code for {names} cannot run on {cards[0].gpu.name}",
            where=job.site.name,
            fix=f"pass --arch {cards[0].gpu.arch}, or correct `arch` {place}",
        )
    return [card for card, count in zip(cards, counts) if count == max(counts)]

"""Carries out a `tune` job."""

import math
import time
from contextlib import ExitStack

from gpubench.agent.build.make import may_build_in_prepare
from gpubench.agent.gpus import lease, service
from gpubench.agent.gpus.choice import Card
from gpubench.agent.gpus.driver import hold_open
from gpubench.agent.hostfiles import patches
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels.launcher import Launcher
from gpubench.agent.kernels.runner import equip
from gpubench.agent.kernels.tools import Tool
from gpubench.agent.tuning.builds import Builds, CachedBuilds, OwnBuilds
from gpubench.agent.tuning.scoreboard import Scoreboard
from gpubench.agent.tuning.search import Tuner
from gpubench.agent.tuning.trials import HostTrials
from gpubench.contract.build import NO_GPU
from gpubench.contract.errors import BadInput, Failed
from gpubench.contract.tuning import TODAY, TuningPlan


def tune(job: Job, plan: TuningPlan) -> None:
    began = time.monotonic()
    equipment = equip(job, plan.kernels)
    cards = _same_as_earlier(job, plan, equipment.cards)
    (target,) = equipment.plan.revisions[0].targets
    service.watch(job)
    with ExitStack() as folders:
        builds: Builds
        if target.has_own_build or may_build_in_prepare(target):
            builds = OwnBuilds(job, equipment, folders)
        else:
            builds = CachedBuilds(job, equipment, list(plan.space), folders)
        builds.build({TODAY: {}}, True, math.inf)  # so that no card is held for the first compile

        waiting_since = time.monotonic()
        held = lease.acquire(job, plan.kernels.gpu, cards) if cards else None
        began += time.monotonic() - waiting_since  # others' jobs are not of the budget
        hold_open(job, held)
        launcher = Launcher(job, equipment.plan, held, equipment.driver, Tool())
        patches.announce(job.emit)

        trials, board = HostTrials(job, plan, builds, launcher, held), Scoreboard()
        for earlier in plan.earlier.points if plan.earlier else ():
            point = tuple(earlier.values[name] for name in plan.space)
            trials.number(point)
            for costs in earlier.costs:
                board.add(point, costs)
            if not earlier.costs:
                board.out.add(point)
        tuner = Tuner(
            list(plan.space.values()),
            trials,
            board,
            job.emit,
            lambda: time.monotonic() - began,
            plan.budget_s,
            plan.kernels.running.processes,
        )
        if not tuner.run():
            fix = "try one by hand with `gpubench bench -D NAME=VALUE`"
            fix += "; or go on with --resume" if plan.budget_s else ""
            fix += "" if cards else "; a kernel needs a host with a GPU, and this one has none"
            raise Failed(f"no point of {target.name} has passed its checks and tests", fix=fix)


def _same_as_earlier(job: Job, plan: TuningPlan, cards: list[Card]) -> list[Card]:
    if plan.earlier is None or (not cards and plan.earlier.card == NO_GPU):
        return cards
    if same := [card for card in cards if card.gpu.name == plan.earlier.card]:
        return same
    raise BadInput(
        f"the search to resume ran on {plan.earlier.card}, which this job cannot have",
        where=job.site.name,
        fix="choose that card with --gpu, or leave out --resume",
    )

"""The job behind `gpubench ab`: launches each variant in turn, measures it and stops it."""

import shutil
import time

from gpubench.agent.context import Context
from gpubench.agent.gpus import service
from gpubench.agent.jobs.folder import JobFolder
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.load import measured
from gpubench.agent.load.ab.neighbours import Neighbours
from gpubench.agent.load.ab.trial import Trial
from gpubench.agent.load.conversations import users_check
from gpubench.agent.servers import reservation
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract import codec
from gpubench.contract.conversations import SessionsAlone
from gpubench.contract.errors import BadInput
from gpubench.contract.events import Note
from gpubench.contract.jobs import JobRef
from gpubench.contract.journal import DamagedLine, events_in
from gpubench.contract.load import (
    Answers,
    Attempt,
    Measurement,
    TrialBegan,
    TrialEnded,
    TrialServing,
    TrialsLeft,
)
from gpubench.contract.load_plans import AbPlan, AbVariant
from gpubench.contract.patches import Patched
from gpubench.contract.site import host_and_port

_OF_A_TRIAL = (
    TrialServing,
    Patched,
    Measurement,
    SessionsAlone,
    Answers,
    Attempt,
    Note,
    TrialEnded,
)


def ab(job: Job, plan: AbPlan) -> None:
    plan = plan._replace(variants=tuple(map(_unscheduled, plan.variants)))
    measured.describe_host(job)
    users_check.rehearse(job, plan.workload)
    finished = _take_over(job, JobFolder.of(job.site, plan.earlier)) if plan.earlier else {}
    todo = [(n, v) for n, v in plan.order() if (plan.variants[v].name, n) not in finished]
    if _beside_the_service(job, plan):
        service.watch(job)
    first = plan.variants[0].launch
    with reservation.displacing(job, first, plan.consent):
        started = time.monotonic()
        neighbours = Neighbours(job)
        for done, (number, variant) in enumerate(todo, 1):
            Trial(job, plan, number, variant).run(follows_another=done > 1, neighbours=neighbours)
            if left := len(todo) - done:
                job.emit(TrialsLeft(left, (time.monotonic() - started) / done * left))
        neighbours.look()


def _unscheduled(variant: AbVariant) -> AbVariant:
    """Under Slurm this job has the GPUs, so that every variant gets the same ones."""
    site = variant.launch.site._replace(slurm=None)
    return variant._replace(launch=variant.launch._replace(site=site))


def plan_of(context: Context, ref: JobRef) -> AbPlan:
    """The plan of a job that goes on from where this one ended."""
    folder = JobFolder.of(ref.site, ref.job)
    spec = folder.spec()
    if spec.kind != "ab":
        raise BadInput(f"run {ref.job} is not one of `ab`")
    if folder.supervised:
        raise BadInput(f"run {ref.job} is still under way", fix="follow it with --attach")
    for tree in spec.trees:
        snapshot = Snapshot(ref.site.state, tree)
        context.held.enter_context(snapshot.pin(context))
        snapshot.require()
    plan = codec.decode(AbPlan, spec.plan)
    finished = len(_finished_trials(folder))
    if finished == len(plan.variants) * plan.rounds:
        raise BadInput(f"run {ref.job} left nothing undone", fix="--attach fetches it")
    before = JobFolder.of(ref.site, plan.earlier)
    if plan.earlier and before.journal.exists() and len(_finished_trials(before)) >= finished:
        return plan  # it may have ended before it had taken over from that one
    return plan._replace(earlier=ref.job)


def _beside_the_service(job: Job, plan: AbPlan) -> bool:
    if job.site.service is None or plan.consent.replace_service:
        return False
    _, port = host_and_port(job.site.service.url)
    return all(port not in variant.launch.recipe.ports for variant in plan.variants)


def _take_over(job: Job, earlier: JobFolder) -> dict[TrialBegan, list[object]]:
    """Repeats the events of its finished trials, so that one journal holds the whole run."""
    finished = _finished_trials(earlier)
    job.emit(Note(f"finished in run {earlier.path.name}:"))
    for began, events in finished.items():
        for event in (began, *events):
            job.emit(event)
    if earlier.out.is_dir():
        shutil.copytree(earlier.out, job.folder.out, symlinks=True)
    job.emit(Note("going on from there"))
    return finished


def _finished_trials(folder: JobFolder) -> dict[TrialBegan, list[object]]:
    finished: dict[TrialBegan, list[object]] = {}
    events: list[object] = []
    for event in events_in(folder.journal.read_bytes()):
        if isinstance(event, DamagedLine):
            break
        if isinstance(event, TrialBegan):
            began, events = event, []
        elif isinstance(event, _OF_A_TRIAL):
            events.append(event)
        if isinstance(event, TrialEnded):
            finished[began], events = events, []
    return finished

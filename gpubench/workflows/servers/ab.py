"""`ab`: plans the job, leaves it to the host, and follows, stops or resumes it."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from gpubench.config.variations import Variation
from gpubench.contract.errors import BadInput, Error, Interrupted, Problem, Refused
from gpubench.contract.events import Note
from gpubench.contract.jobs import LIST_JOBS, STOP_JOB, JobRef, JobSpec, JobSummary
from gpubench.contract.kernels import WORKING_TREE
from gpubench.contract.load import ANSWER_TOKENS, Prompt, Workload
from gpubench.contract.load_plans import (
    IS_ABANDONED,
    LIST_RESERVATIONS,
    PLAN_RESUMPTION,
    RECOVER_AB,
    REQUIRE_SETTLED,
    AbPlan,
    AbVariant,
)
from gpubench.contract.server_state import Permissions
from gpubench.contract.servers import (
    CHECK_LAUNCH,
    CHECK_PATCHES,
    DESCRIBE_SERVER,
    LaunchRequest,
    ServerRef,
)
from gpubench.results import record
from gpubench.results.record import Origin, Serving, Setting
from gpubench.results.store import Store, is_reference
from gpubench.results.verdicts import TWO_ROUNDS
from gpubench.workflows.hosts import jobs
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.runs import collect, under_way
from gpubench.workflows.runs.browse import RunWithFigures, with_figures
from gpubench.workflows.servers import launch
from gpubench.workflows.servers.traffic import TURNS, Traffic
from gpubench.workflows.tree import sync
from gpubench.workflows.tree.provenance import provenance

# Each has one likely continuation. Random tokens would not: any rounding would change theirs.
QUESTIONS = (
    "The first twenty prime numbers are 2, 3, 5,",
    'def fibonacci(n):\n    """Returns the n-th Fibonacci number."""\n',
    "The planets of the solar system, in order from the Sun, are",
    "Q: A train travels 60 km in 45 minutes. What is its speed in km/h?\nA:",
    "English: The library opens at nine and closes at five.\nFrench:",
    '{"country": "Japan", "capital": "Tokyo"}\n{"country": "France", "capital":',
    "Water is made of hydrogen and oxygen. When it freezes,",
    " ".join(f"{number} squared is {number**2}." for number in range(1, 40)),
)
TOKEN_S = 0.03


class AbRequest(NamedTuple):
    variations: Sequence[Variation]
    traffic: Traffic
    rounds: int
    command: str
    answers: int
    consent: Permissions


class Forecast(NamedTuple):
    """An event before the job starts, and the result under --dry-run."""

    host: str
    variants: tuple[str, ...]
    launches: int
    stops: tuple[str, ...]
    startup_s: float  # of each launch
    startup_known: bool  # from this server's last launch
    measuring_s: float | None  # in each launch, at TOKEN_S; None for the user's command
    seconds: float


def forecast(remote: Remote, request: AbRequest) -> Forecast:
    launch.secrets_of([each.recipe for each in request.variations])
    return _forecast(remote, _plan(remote, request, dry_run=True))


def start(remote: Remote, request: AbRequest) -> str:
    """Returns the run's id, once the host is at work."""
    values = launch.secrets_of([each.recipe for each in request.variations])
    plan = _plan(remote, request)
    remote.emit(_forecast(remote, plan))
    spec = _specify(remote, plan)
    _detach(remote, spec, _origin(remote, spec, plan), values | request.traffic.secrets)
    return spec.id


def resume(remote: Remote, reference: str, consent: Permissions, key: dict[str, str]) -> str:
    """A new run with the old one's plan and snapshot, which does only what that left undone."""
    job = find(remote, reference)
    plan = remote.call(PLAN_RESUMPTION, JobRef(remote.site, job))._replace(consent=consent)
    values = launch.secrets_of([variant.launch.recipe for variant in plan.variants])
    remote.call(RECOVER_AB, job)
    _check(remote, plan)
    spec = _specify(remote, plan)
    origin = collect.read_origin(remote, job)
    _detach(remote, spec, origin._replace(run=origin.run._replace(id=spec.id)), values | key)
    return spec.id


def find(remote: Remote, reference: str) -> str:
    """Among the host's `ab` jobs: by either end of its id, or else the running or latest one.

    One that another checkout started is found while it runs. `remote` then turns to its `dir`.
    """
    known = [j for j in remote.call(LIST_JOBS, remote.site) if j.kind == "ab"]
    unsettled = {each.job: each.plan.site for each in remote.call(LIST_RESERVATIONS, None)}
    foreign = {job: site for job, site in unsettled.items() if all(j.id != job for j in known)}
    others = [
        JobSummary(job, "ab", f"in {site.dir}", running=True) for job, site in foreign.items()
    ]
    if reference in ("", "last"):
        matches = [job for job in known if job.running] or known[-1:] or others
    else:
        known += others
        matches = [job for job in known if is_reference(reference, job.id)]
    if len(matches) != 1:
        what = (
            "several runs of `ab` match"
            if matches
            else f"the host has no run {reference or 'of `ab`'}"
        )
        listing = under_way.listed(matches or known)
        raise BadInput(what, where=remote.host.name, evidence=listing, fix="name a run by its id")
    if site := foreign.get(matches[0].id):
        remote.site = remote.site._replace(dir=site.dir)
    return matches[0].id


def follow(remote: Remote, job: str) -> tuple[RunWithFigures, Problem | None]:
    result = _collect(remote, job)
    if remote.call(IS_ABANDONED, job):
        text = f"`gpubench ab --stop {job}` ends what it left running, and starts what it stopped"
        remote.emit(Note(text, warning=True))
    return result, result.run.problem


def _collect(remote: Remote, job: str) -> RunWithFigures:
    try:
        return with_figures(Store(remote.project.state), collect.follow(remote, job))
    except KeyboardInterrupt:
        raise Interrupted(
            f"no longer following; run {job} goes on",
            where=remote.host.name,
            fix="`gpubench ab --attach` follows it again, and `gpubench ab --stop` ends it",
        ) from None


def stop(remote: Remote, job: str) -> tuple[RunWithFigures, Problem | None]:
    """Returns once what ran before is running again. That the run was cut short is no failure."""
    remote.call(STOP_JOB, JobRef(remote.site, job))
    remote.call(RECOVER_AB, job)
    result = _collect(remote, job)
    return result, None if result.run.status == "interrupted" else result.run.problem


def _plan(remote: Remote, request: AbRequest, dry_run: bool = False) -> AbPlan:
    launches = launch.plans(remote, [each.recipe for each in request.variations], dry_run)
    names = (each.name for each in request.variations)
    workload, prompts, _ = request.traffic
    questions = () if request.command else (prompts or tuple(map(Prompt, QUESTIONS)))
    return AbPlan(
        tuple(map(AbVariant, names, launches)),
        request.rounds,
        workload,
        request.consent,
        prompts,
        questions[: request.answers],
        request.command,
    )


def _check(remote: Remote, plan: AbPlan) -> tuple[str, ...]:
    """What would be stopped. One variant that cannot start is a row; all of them, an error."""
    remote.call(REQUIRE_SETTLED, plan.server)
    for variant in plan.variants:
        if variant.launch.diffs:
            remote.call(CHECK_PATCHES, variant.launch)
    stops, errors = [], []
    apart = remote.site.on_slurm  # in its own allocation, it displaces nothing
    consent = Permissions(replace=True) if apart else plan.consent
    for variant in plan.variants:
        try:
            stops.append(
                remote.call(CHECK_LAUNCH, LaunchRequest(variant.launch, {}, consent)).stops
            )
        except Error as error:
            if isinstance(error, Refused) and variant is plan.variants[0]:
                raise
            errors.append((variant.name, error))
    if not stops:
        raise errors[0][1]
    for name, failure in errors:
        remote.emit(Note(f"{name} is likely to fail: {failure.problem.what}", warning=True))
    return () if apart else tuple(stops[0])


def _forecast(remote: Remote, plan: AbPlan) -> Forecast:
    stops, recipe, workload = _check(remote, plan), plan.variants[0].launch.recipe, plan.workload
    known = None
    with suppress(BadInput):  # it has never been launched
        known = remote.call(DESCRIBE_SERVER, ServerRef(remote.site, recipe.name)).startup_s
    if plan.rounds == 2:
        remote.emit(Note(TWO_ROUNDS))
    startup = known or max(part.traits.startup_s for part in recipe.parts)
    tokens = (
        _answers_in_a_row(workload) * workload.output_len + 2 * len(plan.questions) * ANSWER_TOKENS
    )
    arriving_s = workload.total_requests() / workload.rate if workload.rate else 0
    measuring = None if plan.command else tokens * TOKEN_S + arriving_s
    launches = len(plan.variants) * plan.rounds
    names = tuple(variant.name for variant in plan.variants)
    seconds = launches * (startup + (measuring or 0)) + (startup if stops else 0)
    return Forecast(
        remote.host.name, names, launches, stops, startup, bool(known), measuring, seconds
    )


def _answers_in_a_row(workload: Workload) -> float:
    """Of full length. A reply in a conversation takes about a tenth of what it may."""
    waves = sum(
        math.ceil(workload.warmup_at(c) / c)
        + workload.repeats * math.ceil(workload.requests_at(c) / c)
        for c in workload.concurrency
    )
    return (waves + workload.alone) * (workload.turns or TURNS) / 10 if workload.sessions else waves


def _specify(remote: Remote, plan: AbPlan) -> JobSpec:
    first = plan.variants[0].launch
    spec = jobs.specify(remote, "ab", f"ab {first.recipe.name}", plan, (first.tree,))
    largest = max((v.launch for v in plan.variants), key=lambda each: len(each.recipe.gpus or ()))
    return spec._replace(site=spec.site._replace(slurm=largest.site.slurm), needs_gpu=True)


def _origin(remote: Remote, spec: JobSpec, plan: AbPlan) -> Origin:
    first = plan.variants[0].launch
    source = provenance(sync.working_tree(remote), remote.emit)
    revision = source.describing(record.RevisionRecord(WORKING_TREE, first.tree))
    host = record.HostRecord(remote.host.name, remote.site.dir, revisions=(revision,))
    serving = Serving(
        first.recipe.name,
        plan.workload,
        tuple(Setting(variant.name) for variant in plan.variants),
        plan.rounds,
        plan.command,
        tuple(each.text or json.dumps(each.messages) for each in plan.questions),
    )
    run = collect.blank_run(remote, spec, "ab", host)._replace(serving=serving)
    return Origin(run, source.files)


def _detach(remote: Remote, spec: JobSpec, origin: Origin, values: dict[str, str]) -> None:
    jobs.leave_secrets(remote, spec, values)
    jobs.detach(remote, collect.with_origin(spec, origin))

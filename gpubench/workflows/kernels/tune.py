"""`gpubench tune`: plans a search, stores its run, and saves its winner."""

import math
from functools import partial
from typing import NamedTuple

from gpubench.config import targets as target_files
from gpubench.config import tuned
from gpubench.contract.build import NO_GPU, SavedPoint, Target
from gpubench.contract.errors import BadInput, Interrupted, Problem
from gpubench.contract.events import Note
from gpubench.contract.jobs import LIST_JOBS, STOP_JOB, JobRef
from gpubench.contract.manifest import key_of
from gpubench.contract.tuning import TODAY, Cause, EarlierPoint, EarlierSearch, TuningPlan
from gpubench.results.record import HostRecord, PointRecord, Run, TuningRecord
from gpubench.results.statistics import Verdict
from gpubench.results.store import Store
from gpubench.results.tuning import PointRow, Standings, Values, costs_of, standings
from gpubench.workflows.hosts import jobs
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.kernels import building, measure, planning
from gpubench.workflows.kernels.building import KernelRequest, Prepared
from gpubench.workflows.runs import collect
from gpubench.workflows.runs.collect import Detached
from gpubench.workflows.tree import sync

Space = dict[str, tuple[str, ...]]

# Each point takes a compile and a process, so more than this would take hours.
_MOST_WITHOUT_BUDGET = 2000
# For one run of nvcc, and for the whole of a target's own build.
_COMPILE_TIMEOUT_S, _OWN_BUILD_TIMEOUT_S = 600.0, 3600.0


class TuneRequest(NamedTuple):
    kernels: KernelRequest  # a bench of one target
    space: Space
    budget_s: float | None = None
    save: bool = False
    resume: bool = False
    compile_timeout_s: float | None = None


class TunePreview(NamedTuple):
    """The result under --dry-run."""

    host: str
    target: str
    space: Space
    points: int
    budget_s: float | None


class Tuned(NamedTuple):
    best: Values | None
    verdict: Verdict | None  # of the best against today's values
    saved: str | None  # the file, if the best was written to it
    not_saved: str  # why not, though that was asked for
    folder: str
    tuning: Standings
    run: Run


def tune(
    remote: Remote, request: TuneRequest
) -> tuple[Tuned | Detached | TunePreview, Problem | None]:
    prepared = building.prepare(remote, request.kernels, request.kernels.dry_run)
    plan, record = _plan(remote, request, prepared)
    if request.kernels.dry_run:
        size = math.prod(map(len, plan.space.values()))
        return TunePreview(remote.host.name, record.target, plan.space, size, plan.budget_s), None

    spec = jobs.specify(remote, "tune", f"tune {record.target}", plan, prepared.spec.trees)
    origin = measure.origin_of(remote, prepared._replace(spec=spec))
    origin = origin._replace(run=origin.run._replace(kind="tune", tuning=record))
    spec = collect.with_origin(spec._replace(needs_gpu=True), origin)
    if request.kernels.detach:
        jobs.detach(remote, spec)
        return Detached(remote.host.name, spec.id), None
    run = collect.store(remote, origin, partial(building.run, remote, prepared, spec))
    return _conclude(remote, run, request.save), run.problem


def attach(remote: Remote, name: str, stop: bool, save: bool) -> tuple[Tuned, Problem | None]:
    """To the target's search that is running on the host, or else its latest one there."""
    job = _find(remote, planning.target_name(name).partition("/")[0])
    if stop:
        remote.call(STOP_JOB, job)
    try:
        run = collect.follow(remote, job.job, quietly=stop)
    except KeyboardInterrupt:
        fix = f"`gpubench tune {name} --attach` follows it again, and --stop ends it"
        raise Interrupted(f"no longer following; run {job.job} goes on", fix=fix) from None
    as_asked = stop and run.status == "interrupted"
    return _conclude(remote, run, save), None if as_asked else run.problem


def _find(remote: Remote, target: str) -> JobRef:
    searches = (job for job in remote.call(LIST_JOBS, remote.site) if job.kind == "tune")
    for search in sorted(searches, key=lambda job: (job.running, job.id), reverse=True):
        tuning = collect.read_origin(remote, search.id).run.tuning
        if tuning and tuning.target == target:
            return JobRef(remote.site, search.id)
    raise BadInput(f"the host has no search of {target}", where=remote.host.name)


def _plan(
    remote: Remote, request: TuneRequest, prepared: Prepared
) -> tuple[TuningPlan, TuningRecord]:
    kernels = prepared.plan
    (revision,) = kernels.revisions
    target = revision.targets[0]
    space = _space(target, request)
    usual_s = _OWN_BUILD_TIMEOUT_S if target.has_own_build else _COMPILE_TIMEOUT_S
    limited = kernels.building._replace(timeout_s=request.compile_timeout_s or usual_s)
    kernels = kernels._replace(building=limited)
    benches = [bench.name for bench in target.benches]
    filters = benches, kernels.running.cases, kernels.running.variants
    settings = kernels.building.archs, kernels.building.defines, kernels.building.env
    conditions = key_of(
        revision.tree, remote.host.name, target.name, sorted(space), filters, settings
    )
    plan = TuningPlan(kernels, space, request.budget_s)
    record = TuningRecord(target.name, space, request.budget_s, conditions)
    if not request.resume:
        return plan, record
    # There may be more memory by now, or a longer time limit.
    again: set[Cause] = {"unfit", "hung"} if kernels.running.timeout_s else {"unfit"}
    if request.compile_timeout_s:
        again.add("unbuilt")
    return _resumed(Store(remote.project.state), plan, record, again)


def _space(target: Target, request: TuneRequest) -> Space:
    """--param takes the place of the target's `tune`, and -D takes a parameter out of it."""
    fixed = request.kernels.defines
    if both := fixed.keys() & request.space.keys():
        raise BadInput(f"{min(both)} is given to both -D and --param", fix="leave one out")
    space = request.space or {n: values for n, values in target.tune.items() if n not in fixed}
    if not space and target.tune:
        fix = f"`gpubench bench {target.name} -D …` times one point; --param names others to search"
        raise BadInput(f"-D holds every parameter of {target.name} still", fix=fix)
    if not space:
        raise BadInput(
            f"{target.name} has no parameters to search",
            fix=f"pass --param TILE=16,32, or give it `tune` in {target_files.FILE}",
        )
    size = math.prod(map(len, space.values()))
    if size > _MOST_WITHOUT_BUDGET and not request.budget_s:
        fix = "say how long to search, as in --budget 30m"
        raise BadInput(f"{size:,} points are too many to try them all", fix=fix)
    return space


def _resumed(
    store: Store, plan: TuningPlan, record: TuningRecord, again: set[Cause]
) -> tuple[TuningPlan, TuningRecord]:
    """Points that are out for one of the causes in `again` are not taken over."""
    host, earlier = _latest(store, record)
    kept: list[PointRecord] = []
    points = []
    for point in earlier.points:
        inside = all(value in plan.space[name] for name, value in point.values.items())
        costs = () if point.cause else tuple(map(tuple, costs_of(earlier, point.search)))
        if point.number != TODAY and inside and point.cause not in again and (point.cause or costs):
            search = tuple(p._replace(log="") for p in point.search if p.status != "skipped")
            kept.append(
                point._replace(number=len(kept) + 1, search=search, final=(), confirmed=False)
            )
            points.append(EarlierPoint(point.values, costs))
    criteria, unit = earlier.criteria, earlier.rate_unit
    return (
        plan._replace(earlier=EarlierSearch(_card(host), criteria, tuple(points), unit)),
        record._replace(criteria=criteria, points=tuple(kept), rate_unit=unit),
    )


def _latest(store: Store, like: TuningRecord) -> tuple[HostRecord, TuningRecord]:
    for run in map(store.load, filter(store.has, store.ids())):
        if run.tuning and run.tuning.criteria and run.tuning.conditions == like.conditions:
            return run.hosts[0], run.tuning
    raise BadInput(
        f"no stored search of {like.target} has these files, this host and these options",
        fix="`gpubench pull` fetches one that was detached; after an edit, leave out --resume",
    )


def _card(host: HostRecord) -> str:
    return host.gpu.name if host.gpu else NO_GPU


def _conclude(remote: Remote, run: Run, save: bool) -> Tuned:
    assert run.tuning
    (host,) = run.hosts
    found = standings(host, run.tuning)
    winner, saved = found.winner, None
    objection = _objection(run, winner) if save else ""
    if save and winner and not objection:
        if sync.has_changed(remote, host.revisions[0].tree):
            text = "the project has changed since this search began; check the winner again"
            remote.emit(Note(text, warning=True))
        # With all that it was measured with: values from -D, and those that were saved before.
        defined = (each for each in host.revisions[0].defined if each.target == run.tuning.target)
        values = {name: value for each in defined for name, value in each.values.items()}
        values |= {name: str(value) for name, value in winner.values.items()}
        point = SavedPoint(_card(host), host.gpu.arch if host.gpu else "", values, run.id)
        tuned.save(remote.project.root, run.tuning.target, point)
        saved = tuned.FILE
    best, verdict = (winner.values, winner.verdict) if winner else (None, None)
    folder = str(Store(remote.project.state).folder(run.id))
    return Tuned(best, verdict, saved, objection, folder, found, run)


def _objection(run: Run, winner: PointRow | None) -> str:
    if winner is None:
        return "no point has won"
    if run.problem:
        return "the search did not end well"
    if winner.verdict == "unsure":
        return "it is not surely faster than today's values; `--resume --repeats 15` measures more"
    if winner.ratio and winner.ratio > 1 and winner.verdict != "same":
        return "today's values were faster"
    return ""

"""The job behind `gpubench ab`: launches each variant in turn, measures it and stops it."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Optional

from gpubench.agent import calls, codec, locks, patches
from gpubench.agent.context import Context
from gpubench.agent.errors import BadInput, Error, Failed, Interrupted, Problem
from gpubench.agent.events import Note
from gpubench.agent.jobs import journal
from gpubench.agent.jobs.control import JobRef
from gpubench.agent.jobs.folder import JobFolder
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.load import runner
from gpubench.agent.load.attempts import attempt
from gpubench.agent.load.driver import Driver
from gpubench.agent.load.plan import (
    Answers,
    Attempt,
    Measurement,
    Prompt,
    TrialBegan,
    TrialEnded,
    TrialServing,
    TrialsLeft,
    Workload,
)
from gpubench.agent.servers import launching, replacing, room, secrets, state, stopping, waiting
from gpubench.agent.servers.records import Consent, Order, Plan, Ref, Stop
from gpubench.agent.tree.snapshots import Snapshot

_LOG_TAIL = 4 << 20
_OF_A_TRIAL = (TrialServing, Measurement, Answers, Attempt, TrialEnded)


class Variant(NamedTuple):
    name: str
    launch: Plan


class AbPlan(NamedTuple):
    variants: tuple[Variant, ...]
    rounds: int
    workload: Workload
    consent: Consent
    prompts: tuple[Prompt, ...] = ()
    questions: tuple[Prompt, ...] = ()
    command: str = ""
    earlier: str = ""  # a job whose finished trials this one takes over

    def order(self) -> Iterator[tuple[int, int]]:
        """Round and variant. Every other round runs backwards, so that a drift favours none."""
        for number in range(self.rounds):
            for variant in range(len(self.variants))[:: -1 if number % 2 else 1]:
                yield number, variant


def ab(job: Job, plan: AbPlan) -> None:
    runner.describe_host(job)
    patches.announce(job.emit)
    finished = _take_over(job, JobFolder.of(job.site, plan.earlier)) if plan.earlier else set()
    todo = [(n, v) for n, v in plan.order() if (plan.variants[v].name, n) not in finished]
    if not todo:
        return
    with replacing.displacing(job, plan.variants[0].launch, plan.consent):
        try:
            started = time.monotonic()
            for done, (number, variant) in enumerate(todo, 1):
                _Trial(job, plan, number, variant).run(follows_another=done > 1)
                if left := len(todo) - done:
                    job.emit(TrialsLeft(left, (time.monotonic() - started) / done * left))
        finally:
            job.see_through()  # what ran before must come back, whatever is asked from now on


def plan_of(context: Context, ref: JobRef) -> AbPlan:
    """Of a job that has ended, for another that goes on from there."""
    folder = JobFolder.of(ref.site, ref.job)
    spec = folder.spec()
    if spec.runner != calls.name_of(ab):
        raise BadInput(f"run {ref.job} is not one of `ab`")
    if locks.is_held(folder.lock):
        raise BadInput(f"run {ref.job} is still under way", fix="follow it with --attach")
    for tree in spec.trees:
        snapshot = Snapshot(ref.site.state, tree)
        context.held.enter_context(snapshot.pin(context))
        snapshot.require()
    return codec.decode(AbPlan, spec.plan)


def _take_over(job: Job, earlier: JobFolder) -> set[TrialBegan]:
    """Repeats the events of its finished trials, so that one journal holds the whole run."""
    finished, trial = set(), list[object]()
    for event in journal.events_in(earlier.journal.read_bytes()):
        if isinstance(event, TrialBegan):
            began, trial = event, [event]
        elif isinstance(event, _OF_A_TRIAL):
            trial.append(event)
        if isinstance(event, TrialEnded):
            finished.add(began)
            for each in trial:
                job.emit(each)
    if earlier.out.is_dir():
        shutil.copytree(earlier.out, job.folder.out, symlinks=True)
    job.emit(Note(f"{len(finished)} launches are taken over from run {earlier.path.name}"))
    return finished


class _Trial:
    def __init__(self, job: Job, plan: AbPlan, number: int, variant: int) -> None:
        self._job, self._plan, self._variant = job, plan, plan.variants[variant]
        self._began = TrialBegan(self._variant.name, number)
        self._folder = job.folder.out / f"variant-{variant + 1}" / f"round-{number + 1}"
        self._secrets = secrets.of_job(job.folder)

    def run(self, follows_another: bool) -> None:
        """Whatever befalls this variant is its own result, and the others go on."""
        job, ref = self._job, None
        shutil.rmtree(self._folder, ignore_errors=True)  # an earlier job's unfinished try
        job.emit(self._began)
        try:
            consent = Consent(force=self._plan.consent.force)
            if follows_another:  # whose memory the driver may be slow to free
                room.wait_for(job, self._variant.launch, consent)
            ref = launching.start(job, Order(self._variant.launch, self._secrets, consent))
            problem = self._measure(ref)
        except Interrupted:
            raise
        except Error as error:
            problem = error.problem
        job.emit(TrialEnded(problem, self._keep_log(ref) if ref else ""))
        if ref:
            stopping.stop(job, Stop(ref))

    def _measure(self, ref: Ref) -> Optional[Problem]:
        job = self._job
        server = waiting.until_ready(job, ref)
        if server.state != "ready":
            return server.problem or Failed(f"it is {server.state}, and never was ready").problem
        job.emit(TrialServing(server.url, server.engine, server.startup_s, runner.script_of(ref)))
        try:
            well = (
                self._attempt(ref, server.url)
                if self._plan.command
                else self._load(ref, server.url)
            )
        except Interrupted:
            raise
        except Error as error:
            return (runner.cause_of_death(job, ref) or error).problem
        crash = None if well else runner.cause_of_death(job, ref)
        return crash.problem if crash else state.describe(job, ref).problem

    def _load(self, ref: Ref, url: str) -> bool:
        job, plan = self._job, self._plan
        driver = Driver(runner.client_for(job, url, ref), plan.workload, plan.prompts, job.emit)
        driver.measure()
        if plan.questions:
            job.emit(driver.answer(plan.questions))
        return not driver.failures

    def _attempt(self, ref: Ref, url: str) -> bool:
        job, workload, well = self._job, self._plan.workload, True
        cwd = self._variant.launch.snapshot.path
        env = {**job.env, "GPUBENCH_URL": url, "GPUBENCH_VARIANT": self._variant.name}
        for repeat in range(workload.repeats):
            folder = self._folder / f"run-{repeat + 1}"
            found = attempt(job, self._plan.command, cwd, env, folder, workload.timeout_s)
            job.emit(found)
            well = well and not found.failure
            if state.describe(job, ref).problem:
                break
        return well

    def _keep_log(self, ref: Ref) -> str:
        """Its end, without secrets. The host keeps only a server's latest few launches."""
        kept = self._folder / "server.log"
        with suppress(OSError):
            data = state.folder_of(ref).log.last(_LOG_TAIL)
            self._folder.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(secrets.Mask(self._secrets).data(data))
            return str(kept.relative_to(self._job.folder.path))
        return ""

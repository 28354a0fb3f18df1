"""Puts back what an `ab` stopped, after a reboot or a SIGKILL kept it from doing so itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Optional

from gpubench.agent import codec, locks, stored
from gpubench.agent.context import Context
from gpubench.agent.errors import Refused
from gpubench.agent.events import Note
from gpubench.agent.jobs.control import JobRef
from gpubench.agent.jobs.folder import JobFolder
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.load.trial import AbPlan
from gpubench.agent.servers import notices, service, state, stopping, waiting
from gpubench.agent.servers.folder import ServerFolder
from gpubench.agent.servers.records import Ref
from gpubench.agent.servers.replacing import Displacement
from gpubench.agent.site import Site

_FILE = "before.json"


class Before(NamedTuple):
    """In the job's folder, for as long as the job may owe something."""

    first: int  # the number of the job's first launch
    server: int = 0  # the launch that it replaces
    owed: Optional[Site] = None  # whose service that launch stood in for


@contextmanager
def insured(job: Job, plan: AbPlan) -> Iterator[None]:
    with _alone(plan.server):
        before = Before(ServerFolder.next(plan.server).number)
        for folder in filter(state.is_live, ServerFolder.named(plan.server)):
            before = Before(before.first, folder.number, folder.status().owed)
        stored.save(job.folder.path / _FILE, before)
        try:
            yield
        finally:
            (job.folder.path / _FILE).unlink()


def is_due(context: Context, ref: JobRef) -> bool:
    folder = JobFolder.of(ref.site, ref.job)
    if folder.ticket.issued:  # it stopped nothing, and its servers end with its allocation
        return False
    return not locks.is_held(folder.lock) and (folder.path / _FILE).exists()


def recover(context: Context, ref: JobRef) -> None:
    folder = JobFolder.of(ref.site, ref.job)
    before = stored.load(folder.path / _FILE, Before) if is_due(context, ref) else None
    if before is None:
        return
    plan = codec.decode(AbPlan, folder.spec().plan)
    name, ours = plan.server, [variant.launch for variant in plan.variants]
    with _alone(name), Displacement(context, ours[0]) as displaced:
        context.emit(Note(f"run {ref.job} was killed; putting back what it stopped"))
        for launch in filter(state.is_live, ServerFolder.named(name)):
            if launch.number >= before.first and launch.launch().plan in ours:
                stopping.end(context, launch)
        if any(map(state.is_live, ServerFolder.named(name))):
            context.emit(Note(f"another {name} is running by now, and is left alone", True))
        elif before.server:
            displaced.server = old = state.folder_of(Ref(ref.site, name, before.server))
            old.save_status(old.status()._replace(owed=before.owed))
        if plan.consent.replace_service and not before.owed:
            displaced.service = ref.site
        repeat, site = displaced.restore_server(), displaced.restore_service()
        (folder.path / _FILE).unlink()
    if site:
        context.emit(Note(service.confirm_start(context, site)))
    if repeat and (problem := waiting.until_ready(context, Ref(ref.site, name)).problem):
        raise problem.error()


def _alone(server: str) -> locks.Lock:
    """Two runs would each take the other's launches for their own."""
    lock = locks.try_lock(notices.root() / f"ab-{server}.lock")
    if lock is None:
        raise Refused(f"another `ab` of {server} is under way", fix="see `gpubench ab --attach`")
    return lock

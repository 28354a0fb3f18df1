"""Handlers that start, follow, stop and tidy jobs."""

import time
from contextlib import suppress
from typing import Any

from gpubench.agent import secrets
from gpubench.agent.context import Context
from gpubench.agent.environment import check_dir
from gpubench.agent.jobs import journal, retention
from gpubench.agent.jobs.folder import JobFolder
from gpubench.agent.jobs.recovery import recover
from gpubench.agent.jobs.standby import SUPERVISE
from gpubench.agent.process import process_tree
from gpubench.agent.process.helpers import Tethered
from gpubench.agent.process.termination import end_descendants
from gpubench.agent.schedulers.choice import scheduler_for
from gpubench.agent.schedulers.interface import Assignment, EntryPoints
from gpubench.agent.schedulers.queueing import QueueReport
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract.errors import BadInput, Error, HostError, Interrupted, problem_of
from gpubench.contract.events import Note
from gpubench.contract.jobs import API_KEY, JobRef, JobSecrets, JobSpec, JobSummary
from gpubench.contract.journal import Finished, JournalLines
from gpubench.contract.site import Site
from gpubench.storage import durable, locks, removal, stored

_ENTRY_POINTS = EntryPoints(
    here=SUPERVISE,
    on_node="gpubench.agent.jobs.on_node:supervise",
    lifeline_keeper="gpubench.agent.jobs.on_node:keep_lifeline",
)


def run(context: Context, spec: JobSpec) -> Finished:
    """Runs a job for as long as this command lasts, and streams its journal."""
    if spec.awaits_sync and not context.synced.issuperset(spec.trees):
        raise HostError("the job's tree has not been synced", fix="run the command again")
    process_tree.become_subreaper()
    folder, supervisor = _start(context, spec)
    with supervisor.lifeline as lifeline:
        try:
            finished = _stream(context, folder, 0)
        except _Cancelled as cancelled:
            lifeline.close()
            with suppress(Error, OSError):  # only quicker than the lifeline, for a queued job
                folder.ask_to_stop()
            context.cancelled.clear()
            finished = _stream(context, folder, cancelled.offset)
    if spec.origin is None:
        removal.discard(folder.path)
    return finished


def detach(context: Context, spec: JobSpec) -> None:
    """Starts a job that outlives this command."""
    folder, supervisor = _start(context, spec)
    supervisor.lifeline.close()
    durable.flush(folder.path.parent)
    context.spared.add(supervisor.pid)


def follow(context: Context, ref: JobRef) -> Finished:
    """Streams a job's journal to its end. Cancelling leaves the job running."""
    folder = JobFolder.of(ref.site, ref.job)
    folder.spec()
    if not folder.journal.exists():  # lost with the power, and so as good as emptied
        folder.journal.touch()
    return _stream(context, folder, ref.offset)


def stop(context: Context, ref: JobRef) -> None:
    """Asks a job to end; `follow` tells when it has."""
    folder = JobFolder.of(ref.site, ref.job)
    folder.spec()
    folder.ask_to_stop()


def origin(context: Context, ref: JobRef) -> dict[str, Any]:
    return JobFolder.of(ref.site, ref.job).spec().origin or {}


def survey(context: Context, site: Site) -> tuple[JobSummary, ...]:
    """The jobs whose results are meant to be stored. One that cannot be read is named."""
    found = []
    for folder in JobFolder.all(site):
        try:
            if (spec := folder.spec()).origin is not None:
                found.append(JobSummary(spec.id, spec.kind, spec.title, folder.supervised))
        except (BadInput, OSError) as error:
            if folder.path.exists() and not folder.collected.exists():  # or nothing is lost
                problem = problem_of(error)
                text = f"job {folder.path.name} cannot be read: {problem.where}: {problem.what}"
                context.emit(Note(f"{text}; its folder stays until you delete it", warning=True))
    return tuple(found)


def mark_collected(context: Context, ref: JobRef) -> None:
    """A laptop has the whole run."""
    retention.release(ref.site, JobFolder.of(ref.site, ref.job))


def _start(context: Context, spec: JobSpec) -> tuple[JobFolder, Tethered]:
    check_dir(spec.site)
    stored.make_state_folder(spec.site.state)
    _drop_abandoned(spec.site)
    folder = JobFolder.of(spec.site, spec.id)
    claims = tuple(Snapshot(spec.site.state, tree).claims for tree in spec.trees)
    with locks.wait_for(folder.lock, context) as lock:
        folder.create(spec)
        if context.service_key:
            folder.bin.mkdir(exist_ok=True)
            secrets.write(folder.service_key, {API_KEY: context.service_key})
        try:
            supervisor = scheduler_for(folder.path, spec.through_slurm, spec.beside).start(
                Assignment(
                    spec.site, spec.kind, _ENTRY_POINTS, folder.lock, lock.descriptor, claims
                )
            )
        except Error:
            removal.discard(folder.path)
            raise
    assert supervisor, "a job always has a lifeline"
    return folder, supervisor


def _drop_abandoned(site: Site) -> None:
    """Deletes the builds and `exec`s whose commands were killed before they could."""
    for folder in JobFolder.all(site):
        with suppress(Error, OSError):
            # Its command may still be reading the end of the journal.
            recent = time.time() - folder.journal.stat().st_mtime < 3600
            if recent or folder.collected.exists() or folder.supervised:
                continue
            if folder.spec().origin is None:
                removal.remove(folder.path)


class _Cancelled(Interrupted):
    def __init__(self, offset: int) -> None:
        super().__init__("interrupted; the job goes on")
        self.offset = offset


def _stream(context: Context, folder: JobFolder, offset: int) -> Finished:
    started, queue = time.monotonic(), QueueReport(context.emit)
    while True:
        supervised = folder.supervised
        lines = journal.read_lines(folder.journal, offset)
        if lines:
            context.emit(JournalLines(lines))
            offset += len(lines)
            if finished := journal.finish_in(lines):
                return finished
        elif not supervised:
            if not (finished := journal.finish_of(folder.journal)):
                # If we started the supervisor, what it left running has become ours. But what a
                # detached job leaves may be a service that it started again.
                if not folder.spec().detached:
                    end_descendants(spared=context.spared)
                recover(folder)
            elif not journal.read_lines(folder.journal, offset):  # another may just have written it
                return finished
        elif not offset:
            queue.update(folder.scheduler)
        # Quick jobs deserve a quick answer; long ones, little load.
        pause = 0 if lines else 0.004 if time.monotonic() - started < 1 else 0.04
        if context.cancelled.wait(pause):
            raise _Cancelled(offset)


def leave_secrets(context: Context, request: JobSecrets) -> None:
    """For a job that is about to start, and will launch servers. They go when it ends."""
    stored.make_state_folder(request.site.state)
    folder = JobFolder.of(request.site, request.job)
    folder.bin.mkdir(parents=True, exist_ok=True)
    secrets.write(folder.secrets, request.values)

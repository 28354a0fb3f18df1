"""The runs that a host is still working on, as `ps` lists and `stop` ends them."""

from collections.abc import Sequence
from typing import NamedTuple

from gpubench.contract.errors import BadInput, Interrupted
from gpubench.contract.jobs import STOP_JOB, JobRef, JobSummary
from gpubench.results.record import RunStatus
from gpubench.results.store import is_reference
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.runs import collect

# A shorter name is more likely a mistyped server's.
_SHORTEST_REFERENCE = 6


class StoppedRun(NamedTuple):
    host: str
    run: str
    title: str
    was_running: bool
    status: RunStatus | None  # as it is stored; None under --dry-run
    dry_run: bool


def named(jobs: Sequence[JobSummary], reference: str) -> JobSummary | None:
    """By its id, or the start or the end of that. One that runs comes first."""
    found = [job for job in jobs if is_reference(reference, job.id)]
    found = [job for job in found if job.running] or found
    if not found or len(reference) < _SHORTEST_REFERENCE:
        return None
    if len(found) > 1:
        raise BadInput(f"{len(found)} runs match {reference}", evidence=listed(found))
    return found[0]


def listed(jobs: Sequence[JobSummary]) -> str:
    return "\n".join(f"{job.id}  {job.title}" for job in jobs[-5:])


def stop_run(remote: Remote, job: JobSummary, dry_run: bool) -> StoppedRun:
    """Waits for its end, and stores what it has measured."""
    if job.kind == "ab":
        fix = f"`gpubench ab --stop {job.id}` ends it, and starts again what it has stopped"
        raise BadInput(f"run {job.id} is one of `ab`", fix=fix)
    status = None
    if not dry_run:
        remote.call(STOP_JOB, JobRef(remote.site, job.id))
        try:
            status = collect.follow(remote, job.id, quietly=True).status
        except KeyboardInterrupt:
            what = f"no longer waiting for run {job.id} to stop"
            raise Interrupted(what, fix="`gpubench pull` fetches it") from None
    return StoppedRun(remote.host.name, job.id, job.title, job.running, status, dry_run)

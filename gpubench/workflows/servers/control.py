"""`ps`, `logs` and `stop`."""

from collections.abc import Callable
from typing import NamedTuple

from gpubench.contract.errors import BadInput, Interrupted
from gpubench.contract.jobs import LIST_JOBS, JobSummary
from gpubench.contract.logs import READ_LOG, Logged, LogRequest
from gpubench.contract.servers import (
    LIST_SERVERS,
    STOP_SERVER,
    Server,
    ServerRef,
    StopCommand,
    SurveyRequest,
)
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.runs import under_way
from gpubench.workflows.runs.under_way import StoppedRun


class Servers(NamedTuple):
    host: str
    servers: tuple[Server, ...]
    runs: tuple[JobSummary, ...] = ()  # those of this `dir` that are under way


class Stopped(NamedTuple):
    host: str
    server: Server
    pids: tuple[int, ...]  # what was running
    starts_service: bool
    slurm_jobs: tuple[str, ...]
    none_left: bool  # False if that cannot be known
    dry_run: bool


class Logs(NamedTuple):
    host: str
    name: str
    launch: int | None
    text: str  # empty if it has been passed on


def survey(remote: Remote, everything: bool) -> Servers:
    servers = remote.call(LIST_SERVERS, SurveyRequest(remote.site, everything))
    runs = tuple(job for job in remote.call(LIST_JOBS, remote.site) if job.running)
    return Servers(remote.host.name, servers, runs)


def stop(remote: Remote, name: str, grace_s: float | None, dry_run: bool) -> Stopped | StoppedRun:
    """`name` is a server's, or else a run's id."""
    try:
        return _stop_server(remote, name, grace_s, dry_run)
    except BadInput as error:
        jobs = remote.call(LIST_JOBS, remote.site)
        if job := under_way.named(jobs, name):
            return under_way.stop_run(remote, job, dry_run)
        # With a slash it is a group's member, and no slip for a run's id.
        if "/" not in name and (running := [job for job in jobs if job.running]):
            runs = f"these runs can be stopped by their ids:\n{under_way.listed(running)}"
            evidence = f"{error.problem.evidence}\n{runs}".strip()
            raise error.problem._replace(evidence=evidence).error() from None
        raise


def _stop_server(remote: Remote, name: str, grace_s: float | None, dry_run: bool) -> Stopped:
    try:
        stopped = remote.call(
            STOP_SERVER, StopCommand(ServerRef(remote.site, name), grace_s, dry_run)
        )
    except KeyboardInterrupt:
        fix = f"see `gpubench ps`; `gpubench stop {name} --grace 0` kills it at once"
        raise Interrupted(f"no longer waiting for {name} to stop", fix=fix) from None
    return Stopped(remote.host.name, *stopped, dry_run)


def logs(remote: Remote, reading: LogRequest, pass_on: Callable[[str], None] | None) -> Logs:
    """After a dropped link it goes on from the last byte that arrived."""
    collected = bytearray()

    def take(event: object) -> None:
        nonlocal reading
        if not isinstance(event, Logged):
            remote.emit(event)
            return
        reading = reading._replace(resume=event.after)
        if pass_on:
            pass_on(event.data.decode(errors="surrogateescape"))
        else:
            collected.extend(event.data)

    remote.persist(lambda: remote.call(READ_LOG, reading, take))
    launch = (reading.resume and reading.resume.launch) or None
    return Logs(remote.host.name, reading.ref.name, launch, collected.decode(errors="replace"))

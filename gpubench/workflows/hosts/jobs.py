"""Starts jobs on the host, and follows their journals."""

import time

from gpubench.contract import codec
from gpubench.contract.events import Emit
from gpubench.contract.jobs import (
    DETACH_JOB,
    FOLLOW_JOB,
    LEAVE_SECRETS,
    RUN_JOB,
    JobKind,
    JobRef,
    JobSecrets,
    JobSpec,
)
from gpubench.contract.journal import Finished, JournalLines, events_in
from gpubench.storage.stored import unique_name
from gpubench.workflows.hosts.remote import Remote


def specify(
    remote: Remote, kind: JobKind, title: str, plan: object, trees: tuple[str, ...] = ()
) -> JobSpec:
    """`title` is what the user would call the command, as in `bench saxpy`."""
    title = f"gpubench {title} from {remote.project.root.name}"
    return JobSpec(_new_id(), title, remote.site, kind, codec.encode(plan), trees)


def leave_secrets(remote: Remote, spec: JobSpec, values: dict[str, str]) -> None:
    """Before the job starts. They stay out of its plan, which the host stores."""
    if values:
        remote.call(LEAVE_SECRETS, JobSecrets(remote.site, spec.id, values))


def run(remote: Remote, spec: JobSpec, emit: Emit) -> Finished:
    """Attached: the job ends if this command does."""
    return remote.call(RUN_JOB, spec, _unpacking(emit))


def start_on_sync(remote: Remote, spec: JobSpec) -> JobSpec:
    """Has the host start the job as soon as it has the tree. Sync next, then `run` the result."""
    spec = spec._replace(awaits_sync=True)
    remote.expect(RUN_JOB, spec)
    return spec


def detach(remote: Remote, spec: JobSpec) -> None:
    remote.call(DETACH_JOB, spec._replace(detached=True))


def follow(remote: Remote, job: str, emit: Emit) -> Finished:
    """From its first event on. A dropped link loses no event, and repeats none."""
    offset, unpack = 0, _unpacking(emit)

    def take(event: object) -> None:
        nonlocal offset
        offset += len(event.lines) if isinstance(event, JournalLines) else 0
        unpack(event)

    return remote.persist(lambda: remote.call(FOLLOW_JOB, JobRef(remote.site, job, offset), take))


def _new_id() -> str:
    """Of a job and its run. Ids sort by time, in UTC."""
    now = time.time()
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now))
    return f"{stamp}-{int(now % 1 * 256):02x}{unique_name()[:4]}"


def _unpacking(emit: Emit) -> Emit:
    def take(event: object) -> None:
        for each in events_in(event.lines) if isinstance(event, JournalLines) else [event]:
            emit(each)

    return take

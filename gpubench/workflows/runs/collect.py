"""Turns a job into a stored run: while it runs, or when it is pulled later."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gpubench import __version__
from gpubench.contract import codec
from gpubench.contract.errors import BadInput, Error, Failed, HostError, is_disk_full
from gpubench.contract.events import Emit, Note, Progress
from gpubench.contract.files import FIND_FILES, Search
from gpubench.contract.jobs import LIST_JOBS, MARK_COLLECTED, READ_ORIGIN, JobRef, JobSpec
from gpubench.contract.journal import DamagedLine, Finished, damage_of
from gpubench.results import record
from gpubench.results.record import Origin, Run
from gpubench.results.recorder import Recorder
from gpubench.results.serving_recorder import ServingRecorder
from gpubench.results.store import Store
from gpubench.results.tuning_recorder import TuningRecorder
from gpubench.workflows.hosts import download, jobs
from gpubench.workflows.hosts.remote import Remote


def blank_run(remote: Remote, spec: JobSpec, kind: str, host: record.HostRecord) -> Run:
    return Run(spec.id, kind, remote.command_line.words, __version__, time.time(), hosts=(host,))


def with_origin(spec: JobSpec, origin: Origin) -> JobSpec:
    """Such a job stays on the host until a laptop has stored it."""
    return spec._replace(origin=codec.encode(origin))


def read_origin(remote: Remote, job: str) -> Origin:
    return codec.decode(Origin, remote.call(READ_ORIGIN, JobRef(remote.site, job)))


def follow(remote: Remote, job: str, quietly: bool = False) -> Run:
    """Stores a job that this command did not start, waiting for its end if need be."""
    origin = read_origin(remote, job)
    return store(remote, origin, lambda take: jobs.follow(remote, job, take), quietly)


def missed_runs(remote: Remote) -> tuple[list[str], list[str]]:
    """Stores the runs of which only the host has a sound copy.

    Returns their ids, and those of running jobs.
    """
    runs, pulled, running = Store(remote.project.state), [], []
    for job in remote.call(LIST_JOBS, remote.site):
        if runs.has(job.id):
            continue
        if job.running:
            running.append(job.id)
            continue
        try:
            pulled.append(follow(remote, job.id, quietly=True).id)
        except BadInput as error:
            remote.emit(Note(f"run {job.id} is not pulled: {error}", warning=True))
    return pulled, running


def store(
    remote: Remote, origin: Origin, stream: Callable[[Emit], object], quietly: bool = False
) -> Run:
    """Records the events that `stream` yields. What was measured before a Ctrl-C is stored too."""
    runs, job = Store(remote.project.state), f".gpubench/jobs/{origin.run.id}"
    finished: Finished | None = None
    damaged = False
    with _recoverably(), runs.draft() as folder:
        recorder = _recorder(origin, folder)

        def take(event: object) -> None:
            nonlocal finished, damaged
            damaged = damaged or isinstance(event, DamagedLine)
            if isinstance(event, Finished):
                finished = event
            elif damaged:
                return
            recorder.take(event)
            if not quietly:
                remote.emit(event)

        def warn(text: str) -> None:
            recorder.take(Note(text, warning=True))
            remote.emit(Note(text, warning=True))

        try:
            stream(take)
        except KeyboardInterrupt:
            if not finished:
                raise
        if damaged or not finished:
            journal = f"{remote.host.name}:{remote.site.dir}/{job}/journal.jsonl"
            warn(f"{journal} is damaged: only what comes before the damage is stored")
            finished = finished or Finished(time.time(), left_files=True)
            finished = finished._replace(problem=finished.problem or damage_of(journal))
        whole = True
        if finished.left_files:
            whole = _fetch_output(remote, f"{job}/out", folder, warn)
            remote.emit(Progress("storing the run"))  # summing a large trace takes a while
        run = recorder.result(finished)
        runs.publish(run, folder)
    if whole:  # otherwise the host has the only copy of a file
        with suppress(Error):  # the run is safe; the host merely keeps its copy
            remote.call(MARK_COLLECTED, JobRef(remote.site, run.id))
    return run


def _recorder(origin: Origin, folder: Path) -> Recorder | ServingRecorder | TuningRecorder:
    if origin.run.tuning:
        return TuningRecorder(origin, folder)
    return (ServingRecorder if origin.run.serving else Recorder)(origin, folder)


@contextmanager
def _recoverably() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise HostError(
            f"the run could not be stored: {error.strerror}",
            where=str(error.filename),
            fix="free some space; the host keeps what was measured, and `gpubench pull` fetches it",
        ) from None


def _fetch_output(remote: Remote, out: str, folder: Path, warn: Callable[[str], None]) -> bool:
    """Whether every file that the host has is now in `folder`."""
    try:
        found = remote.call(FIND_FILES, Search(remote.site, (out,)))
    except Failed as error:  # the folder is gone
        warn(f"not stored with the run: {error.problem.what}")
        return True
    files = [file._replace(name=file.name.removeprefix(f"{out}/")) for file in found.files]
    failures = download.transfer(remote, files, folder / "out", download.Receiver())
    irregular = (f"{path}: not a regular file" for path in found.passed_over)
    for missing in (*found.unreadable, *irregular, *failures):
        warn(f"not stored with the run: {missing}")
    return not (found.unreadable or failures)


class Detached(NamedTuple):
    host: str
    run: str

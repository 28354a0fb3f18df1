"""Follows a start-up. Whoever stops waiting, or loses the link, changes nothing about it."""

import re
import time

from gpubench.agent import secrets
from gpubench.agent.context import Caller
from gpubench.agent.schedulers.queueing import QueueReport
from gpubench.agent.servers import service
from gpubench.agent.servers.containers import unfollowed
from gpubench.agent.servers.health.log_lines import lines_of
from gpubench.agent.servers.status import state
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.errors import Failed
from gpubench.contract.events import Note, Progress
from gpubench.contract.server_state import LaunchStatus
from gpubench.contract.servers import Restored, Server, ServerRef

# tqdm's, as in "Loading safetensors checkpoint shards:  45% Completed | 9/20 [00:12<00:15]".
_BAR = re.compile(r"\d+%.*?\|\s*(\d+)/(\d+)")
_REPORT_S = 60.0
_SURVIVED_S = 1.5  # an error that ends the server sooner is reported once, as the cause


def until_running(caller: Caller, ref: ServerRef) -> Server:
    return _follow(caller, state.folder_of(ref), ready=False)


def until_ready(caller: Caller, ref: ServerRef) -> Server:
    """If it dies, the result has a `problem`, and its processes are gone."""
    return _follow(caller, state.folder_of(ref), ready=True)


def until_restored(caller: Caller, ref: ServerRef) -> Restored:
    status, result = state.folder_of(ref).status(), Restored()
    if status.rolled_back:
        why = status.end.problem.what if status.end and status.end.problem else ""
        caller.emit(Note(f"rolling back, since {why}"))  # which can take an hour
        result = Restored(until_ready(caller, ref._replace(launch=status.rolled_back)))
        status = ServerFolder(ref.name, status.rolled_back).status()
    if site := state.folder_of(ref).status().restarted or status.restarted:
        try:
            return result._replace(service=service.confirm_start(caller, site))
        except Failed as error:
            return result._replace(problem=error.problem)
    return result


def _follow(caller: Caller, folder: ServerFolder, ready: bool) -> Server:
    reporter, began = _Reporter(caller, folder), time.monotonic()
    while True:
        supervised, status = folder.supervised, folder.status()
        if not supervised or (not status.end and (status.ready if ready else status.started)):
            break
        if not ready and (job := folder.scheduler.job_state()) and job.queued:
            break
        reporter.report(status)
        caller.sleep(0.02 if time.monotonic() - began < 5 else 0.1)
    for text in status.warnings:
        caller.emit(Note(text, warning=True))
    for part in folder.parts if ready else ():
        if text := unfollowed.warning(part.path):
            caller.emit(Note(f"{part.name}: {text}", warning=True))
    server = state.server_in(folder)
    if server.state == "starting" and not supervised:
        what = f"{folder.name} is still starting, but its supervisor was killed"
        raise Failed(what, where=str(folder.errors), fix="watch it with `gpubench ps`")
    if server.state not in ("queued", "starting", "ready"):
        folder.mark_seen()
    return server


class _Reporter:
    """A terminal shows every `Progress`; a file gets a `Note` now and then."""

    def __init__(self, caller: Caller, folder: ServerFolder) -> None:
        self._emit, self._folder = caller.emit, folder
        self._mask = secrets.Mask(secrets.read(folder.secrets))
        self._queue = QueueReport(caller.emit)
        self._shown = Progress("")
        self._said: set[str] = set()
        self._unsuspected_at = time.monotonic()
        self._noted_at, self._noted_quarter = time.monotonic(), 0

    def report(self, status: LaunchStatus) -> None:
        if end := status.end:
            if end.problem and status.family and time.time() - end.time > 0.8:
                self._once(Note(f"{end.problem.what}\nending what is left of it"))
        elif not status.hostname:
            self._queue.update(self._folder.scheduler)
        elif status.started is None:
            self._once(Note(status.waiting_for))
        else:
            if not status.suspicion:
                self._unsuspected_at = time.monotonic()
            elif time.monotonic() - self._unsuspected_at > _SURVIVED_S:
                self._once(Note(f"still waiting, despite: {status.suspicion}", warning=True))
            self._loading(time.time() - status.started, status.waiting_for)

    def _loading(self, elapsed_s: float, lacking: str) -> None:
        data = self._folder.log.last(1 << 14)
        text = self._mask.data(data[: self._mask.safe_length(data)]).decode(errors="replace")
        line = ["", *lines_of(text)][-1].strip()
        bar = _BAR.search(line)
        done, total = (int(bar[1]), int(bar[2])) if bar else (0, 0)
        clock = f"{int(elapsed_s) // 60}:{int(elapsed_s) % 60:02}"
        progress = Progress(f"{self._folder.name} {clock}  {line[:100] or lacking}", done, total)
        if progress != self._shown:
            self._emit(progress)
            self._shown = progress
        quarter = 4 * done // total if total else self._noted_quarter
        if quarter != self._noted_quarter or time.monotonic() - self._noted_at > _REPORT_S:
            self._emit(Note(progress.text if bar or not line else f"{progress.text} ({lacking})"))
            self._noted_at, self._noted_quarter = time.monotonic(), quarter

    def _once(self, note: Note) -> None:
        if note.text and note.text not in self._said:
            self._said.add(note.text)
            self._emit(note)

"""Watches the host's own server, through endpoints that generate nothing."""

import os
import threading
import time
from functools import cache

from gpubench.agent import secrets
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.network import probe, pulse
from gpubench.agent.network.endpoints import Endpoints, InFlight
from gpubench.contract.engines import engine_named
from gpubench.contract.errors import Refused
from gpubench.contract.events import Note, Progress
from gpubench.contract.jobs import API_KEY
from gpubench.contract.site import Service

_INTERVAL_S = 1.0
_PULSE_INTERVAL_S = 2.0
_STRIKES = 3


def watch(job: Job) -> None:
    """From now until the job ends, stops it with exit 4 if the host's `service` turns unwell."""
    if job.site.service:
        _watch_of(job).begin()


def in_flight(job: Job) -> InFlight:
    """The requests that it is working on. Warns once if they cannot be counted, or only late."""
    return _watch_of(job).in_flight() if job.site.service else InFlight()


def api_key(job: Job) -> str:
    return secrets.read(job.folder.service_key).get(API_KEY, "")


@cache
def _watch_of(job: Job) -> "_ServiceWatch":
    assert job.site.service
    return _ServiceWatch(job, job.site.service)


class _ServiceWatch:
    def __init__(self, job: Job, service: Service) -> None:
        self._job, self._service, self._key = job, service, api_key(job)
        self._endpoints = Endpoints(service.url, engine_named(service.engine), self._key)
        self._well = False
        self._silent_s = 0.0
        self._said: set[str] = set()

    def begin(self) -> None:
        """A scheduler that hangs may still hold its GPUs' work, so nothing starts beside it."""
        log = self._service.log_path
        if log and self._endpoints.engine.pulse and not os.access(log, os.R_OK):
            self._warn(f"a long prefill may look like a hang: the log {log} cannot be read")
        answer = self._endpoints.passive()
        self._well = probe.is_well(answer)
        if not self._well:
            url = self._service.url
            self._warn(f"the service at {url} was down from the start: {answer.describe()}")
        elif silence := self._silence(announce=True):
            raise self._refusal("the service is not answering, so nothing was started", silence)
        self._job.held.callback(self._mention_silence)
        for follow in (self._follow_server, self._follow_scheduler):
            threading.Thread(target=follow, daemon=True).start()

    def in_flight(self) -> InFlight:
        found, counters = self._endpoints.in_flight(), self._endpoints.engine.in_flight
        if self._well and not found.silent and (found.requests is None or found.lag_s):
            why = self._why_unseen(counters[0].path) if counters else "its `engine` is not given"
            how = f"are counted up to {found.lag_s} s late" if found.lag_s else "cannot be counted"
            self._warn(f"the service's requests {how}, so work may start amid them: {why}")
        return found

    def _follow_server(self) -> None:
        was_well = self._well
        failures: list[str] = []
        while len(failures) < _STRIKES:
            time.sleep(_INTERVAL_S)
            answer = self._endpoints.passive()
            self._well = probe.is_well(answer)
            if self._well:
                was_well, failures = True, []
            elif was_well:
                failures.append(f"{time.strftime('%H:%M:%S')} {answer.describe()}")
        what = f"stopped, because the service failed {_STRIKES} checks in a row"
        self._job.stop(self._refusal(what, "\n".join(failures)))

    def _follow_scheduler(self) -> None:
        silence = ""
        while not silence:
            time.sleep(_PULSE_INTERVAL_S)
            silence = self._silence() if self._well else ""
        self._job.stop(self._refusal("stopped, because the service is not answering", silence))

    def _silence(self, announce: bool = False) -> str:
        def waiting(seconds: float) -> None:
            if announce and not self._silent_s:
                self._job.emit(Progress("waiting for the service's scheduler to answer"))
            self._silent_s = seconds

        silence = pulse.silence(self._endpoints, self._service.log_path, waiting)
        self._silent_s, signs = 0.0, self._endpoints.engine.pulse
        status = signs and self._endpoints.given_up.get(signs.path)
        # A server whose engine is not named need not have that page.
        if signs and status and (self._service.engine or status != 404):
            why = self._why_unseen(signs.path)
            self._warn(f"a hang of the service's scheduler would go unnoticed: {why}")
        return silence

    def _mention_silence(self) -> None:
        if self._silent_s:
            text = f"at the end, the service's scheduler had been silent for {self._silent_s:.0f} s"
            self._warn(f"{text}: see `gpubench ps`")

    def _why_unseen(self, path: str) -> str:
        page, status = path.partition("?")[0], self._endpoints.given_up.get(path)
        if status in probe.DENIALS:
            return f"{page} {self._service.why_refused(self._key)}"
        return f"{page} gives HTTP {status}" if status else f"{page} does not tell"

    def _refusal(self, what: str, evidence: str) -> Refused:
        fix = "see to the service first; what was measured until now is kept"
        return Refused(what, where=self._service.url, evidence=evidence, fix=fix)

    def _warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._job.emit(Note(text, warning=True))

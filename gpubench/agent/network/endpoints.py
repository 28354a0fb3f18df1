"""An engine's pages that generate nothing.

Each failed request is a line, or a traceback, in a log that is not ours. So a page that the
server lacks, refuses or fails on is not asked for again.
"""

import re
from collections import defaultdict
from typing import NamedTuple, Optional

from gpubench.agent.network import probe
from gpubench.contract.engines import ENGINES, Counter, Engine

_CHANCES = 3  # in a row, for a page that has worked


class InFlight(NamedTuple):
    requests: Optional[int] = None
    lag_s: int = 0
    silent: bool = False  # it is too busy to answer, or hangs


class Endpoints:
    def __init__(self, url: str, engine: Engine, api_key: str = "") -> None:
        self.url, self.engine, self._api_key = url, engine, api_key
        self._passive = engine.passive
        self._is_denied, self._has_preflight = False, True
        self._chances: dict[str, int] = defaultdict(lambda: 1)
        self.given_up: dict[str, int] = {}  # the last HTTP status, by path
        self._held_tokens: Optional[float] = None

    def passive(self, timeout_s: float = 5.0) -> probe.HttpReply:
        """See `probe.is_well`. A server that has refused our key is not shown it every second."""
        if self._is_denied and self._has_preflight:
            answer = probe.preflight(self.url + self._passive[0], timeout_s)
            self._is_denied = bool(answer.status)
            if answer.ok or not answer.status:
                return answer
            self._has_preflight = False
        answer = self._get(self._passive[0], timeout_s)
        while answer.status == 404 and self._passive[1:]:
            self._passive = self._passive[1:]
            answer = self._get(self._passive[0], timeout_s)
        self._is_denied = answer.is_denial
        if not answer.status:  # it may come back as another version
            self._passive, self.given_up = self.engine.passive, {}
        return answer

    def may_generate(self, path: str, timeout_s: float) -> bool:
        """For a server whose engine is not named. One that does not say who it is might be any."""
        suspects = [e.name for e in ENGINES.values() if path.partition("?")[0] in e.generating]
        if not suspects:
            return False
        answer = self._get("/v1/models", timeout_s)
        owners = re.findall(r'"owned_by": ?"([^"]*)"', answer.body)
        is_mute = answer.is_denial or not probe.is_well(answer)
        return is_mute or any(owner in suspects for owner in owners)

    def page(self, path: str, timeout_s: float) -> Optional[probe.HttpReply]:
        """None if it has been given up."""
        if path in self.given_up:
            return None
        answer = self._get(path, timeout_s)
        if answer.ok:
            self._chances[path] = _CHANCES
        elif answer.status not in (0, 503):  # those are the server's state, and not the page's
            self._chances[path] -= 1
            if self._chances[path] <= 0:
                self.given_up[path] = answer.status
        return answer

    def total(self, counter: Counter, timeout_s: float = 5.0) -> Optional[float]:
        answer = self.page(counter.path, timeout_s)
        return _sum(counter, answer.body) if answer and answer.ok else None

    def in_flight(self, timeout_s: float = 5.0) -> InFlight:
        for counter in self.engine.in_flight:
            answer = self.page(counter.path, timeout_s)
            if answer and not answer.status and answer.seconds >= timeout_s:
                return InFlight(silent=True)
            if answer and answer.ok and (total := _sum(counter, answer.body)) is not None:
                in_prefill = bool(counter.prefill) and self._shows_a_prefill(counter, answer.body)
                return InFlight(round(total) or int(in_prefill), counter.lag_s)
        return InFlight()

    def _shows_a_prefill(self, counter: Counter, page: str) -> bool:
        """Tokens that stand still are no work: a session may hold them between its requests."""
        before = self._held_tokens
        self._held_tokens = _sum(Counter(counter.path, (counter.prefill,)), page)
        return self._held_tokens not in (None, 0, before)

    def _get(self, path: str, timeout_s: float) -> probe.HttpReply:
        return probe.request(self.url + path, timeout_s=timeout_s, api_key=self._api_key)


def values_in(page: str, counter: Counter) -> list[float]:
    names = "|".join(map(re.escape, counter.metrics))
    sample = rf"^(?:{names})(?:\{{.*\}})? +(\d+(?:\.\d*)?(?:[eE][+-]?\d\d?)?)(?:\s|$)"
    return list(map(float, re.findall(sample, page, re.MULTILINE)))


def _sum(counter: Counter, page: str) -> Optional[float]:
    values = values_in(page, counter)
    return sum(values) if values else None

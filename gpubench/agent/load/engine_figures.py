"""What engines say of themselves during a measurement: drafts, cache hits, queue, retractions."""

import threading
from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import Optional

from gpubench.agent.network.endpoints import Endpoints, values_in
from gpubench.contract.engines import Counter
from gpubench.contract.load import EngineFigures

_INTERVAL_S = 1.0
_ANSWER_S = 5.0
_COUNTERS = ("prompt_tokens", "cached_tokens", "retractions", "drafts", "accepted_tokens")

_Reading = dict[str, list[float]]  # by field of `Metrics`, with a value for each rank


class EngineWatch:
    """A context around one measurement. Its figures are summed over the engines of a group."""

    def __init__(self, engines: Sequence[Endpoints]) -> None:
        self._engines = engines
        self._readings: list[_Reading] = []
        self._over = threading.Event()
        self._answered = True  # both before and after, or the counters' growth is unknown

    def __enter__(self) -> "EngineWatch":
        self._before = self._read((*_COUNTERS, "accept_length"), needed=True)
        # The page of all metrics costs the server time, so it is polled only where it drafts.
        polled = ["queue", *(["accept_length"] if any(self._before["accept_length"]) else [])]
        threading.Thread(target=self._poll, args=(polled,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    def figures(self) -> EngineFigures:
        after = self._read((*_COUNTERS, "accept_length"), needed=True)
        grown = {name: sum(after[name]) - sum(self._before[name]) for name in _COUNTERS}
        queue = tuple(round(sum(each["queue"])) for each in self._readings if each["queue"])
        found = EngineFigures(queue=queue)
        if grown["drafts"] > 0 and self._answered:
            found = found._replace(accept_length=1 + grown["accepted_tokens"] / grown["drafts"])
        elif length := self._gauged_accept_length(after):
            found = found._replace(accept_length=length, gauged=True)
        # A counter appears with its first count, and one that fell was restarted or not read.
        if not self._answered or grown["prompt_tokens"] <= 0 or min(grown.values()) < 0:
            return found
        return found._replace(
            prompt_tokens=round(grown["prompt_tokens"]),
            cached_tokens=round(grown["cached_tokens"]),
            retractions=round(grown["retractions"]),
        )

    def _gauged_accept_length(self, after: _Reading) -> Optional[float]:
        gauged = [
            v for each in (*self._readings, after) for v in each.get("accept_length", ()) if v
        ]
        fresh = [value for value in gauged if value not in self._before["accept_length"]]
        return fmean(fresh or gauged) if gauged else None

    def _poll(self, names: Sequence[str]) -> None:
        while not self._over.wait(_INTERVAL_S):
            reading = self._read(names)
            if not self._over.is_set():
                self._readings.append(reading)

    def _read(self, names: Sequence[str], needed: bool = False) -> _Reading:
        @cache
        def page(engine: Endpoints, path: str) -> str:
            answer = engine.page(path, _ANSWER_S)
            if needed and answer and not answer.ok and path not in engine.given_up:
                self._answered = False
            return answer.body if answer and answer.ok else ""

        def values(engine: Endpoints, counters: Sequence[Counter]) -> list[float]:
            return next(filter(None, (values_in(page(engine, c.path), c) for c in counters)), [])

        return {
            name: [v for e in self._engines for v in values(e, getattr(e.engine.metrics, name))]
            for name in names
        }

"""Keeps a number of requests in flight, or sends them as they arrive, from one thread.

It is not asyncio, whose loop would swallow the exception by which a job is stopped.
"""

import gc
import itertools
import random
import resource
import selectors
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from time import perf_counter
from typing import Callable, Optional

from gpubench.agent.load.exchange import Client, Exchange, HttpRequest
from gpubench.contract.errors import HostError, Problem
from gpubench.contract.load import Measurement

_TICK_S = 0.05
_LOOK_S = 0.5  # between two looks at the server's state
_SPARE_DESCRIPTORS = 64


class Generator:
    def __init__(self, client: Client, concurrency: int, timeout_s: float) -> None:
        self._client, self._concurrency, self._timeout_s = client, concurrency, timeout_s
        self._flying: dict[Exchange, None] = {}  # oldest first
        self.exchanges: list[Exchange] = []  # in the order of their requests
        self.problem: Optional[Problem] = None  # the server ended, and so did the load
        self.peak = 0  # the most that were in flight
        self._follow_ups: deque[HttpRequest] = deque()
        self._started = self._ended = self._waited = self._wanted_cpu = 0.0

    def run(
        self,
        requests: Iterable[HttpRequest],
        progress: Callable[[int], None] = lambda done: None,
        arrivals: Iterable[float] = (),
    ) -> "Generator":
        """A request starts as soon as there is room, but not before its time in `arrivals`.

        A conversation keeps its place from turn to turn. `progress` hears each second how many
        requests have ended.
        """
        waiting, self._arrivals = iter(requests), deque(arrivals)
        with _room_for(self._concurrency), closing(selectors.DefaultSelector()) as self._selector:
            wanted_before = _cpu_wanted_s()
            self._started = self._ended = told = looked = perf_counter()
            try:
                while not self.problem and self._step(waiting):
                    if self._ended - looked > _LOOK_S:
                        looked = self._ended
                        self._heed_ending()
                    if self._ended - told > 1:
                        told = self._ended
                        progress(len(self.exchanges) - len(self._flying))
                self._wanted_cpu = _cpu_wanted_s() - wanted_before
            finally:
                for exchange in self._flying:
                    exchange.socket.close()
        return self

    def measurement(self, role_is_a_token: bool = False) -> Measurement:
        gaps = Counter(
            f"{(later - earlier) * 1e3:.3g}"
            for exchange in self.exchanges
            if exchange.outcome == "completed"
            for times in [exchange.completion.times]
            for earlier, later in zip(times, times[1:])
        )
        ordered = sorted(gaps, key=float)
        seconds = self._ended - self._started
        return Measurement(
            self._concurrency,
            seconds,
            tuple(each.sample(self._started, role_is_a_token) for each in self.exchanges),
            tuple(map(float, ordered)),
            tuple(gaps[gap] for gap in ordered),
            round(min(1, max(seconds - self._waited, self._wanted_cpu) / seconds), 6),
        )

    def _step(self, waiting: Iterator[HttpRequest]) -> bool:
        # One at a time, or the first of a crowd would wait, on our clock, while the rest start.
        pause_s = self._begin_next(waiting)
        if pause_s and not (self._flying or self._arrivals):
            return False
        before = perf_counter()
        ready = self._selector.select(pause_s)
        self._waited += perf_counter() - before
        for key, _ in ready:
            wanted = key.data.advance()
            if not wanted:
                self._retire(key.data)
            elif wanted != key.events:
                self._selector.modify(key.fileobj, wanted, key.data)
        self._ended = perf_counter()
        self._expire()
        return True

    def _begin_next(self, waiting: Iterator[HttpRequest]) -> float:
        """Returns 0 if a request began, and otherwise how long none can."""
        if self._follow_ups:
            self._begin(self._follow_ups.popleft())
            return 0
        if len(self._flying) >= self._concurrency:
            return _TICK_S
        due = self._started + self._arrivals[0] if self._arrivals else None
        if due is not None:
            if (early_s := due - perf_counter()) > 0:
                return min(early_s, _TICK_S)
            self._arrivals.popleft()
        if request := next(waiting, None):
            self._begin(request, due)
        return 0 if request else _TICK_S

    def _begin(self, request: HttpRequest, due: Optional[float] = None) -> None:
        exchange = Exchange(self._client, request, due)
        self.exchanges.append(exchange)
        self._flying[exchange] = None
        self.peak = max(self.peak, len(self._flying))
        wanted = exchange.begin()
        self._selector.register(exchange.descriptor, wanted or selectors.EVENT_READ, exchange)
        if not wanted:
            self._retire(exchange)

    def _heed_ending(self) -> None:
        self.problem = self._client.ending()
        for exchange in list(self._flying) if self.problem else ():
            exchange.end("cut_off", "the server ended")
            self._retire(exchange)

    def _expire(self) -> None:
        while oldest := next(iter(self._flying), None):
            if self._ended - oldest.sent < self._timeout_s:
                return
            oldest.end("timeout", f"not finished after {self._timeout_s:g} s")
            self._retire(oldest)

    def _retire(self, exchange: Exchange) -> None:
        self._selector.unregister(exchange.descriptor)
        exchange.socket.close()
        del self._flying[exchange]
        if follow_up := exchange.then and exchange.then(exchange):
            self._follow_ups.append(follow_up)


def arrivals(chance: random.Random, rate: float, count: int) -> list[float]:
    """A Poisson process from 0, stretched so that its mean rate is exactly `rate`."""
    times = list(itertools.accumulate(chance.expovariate(1) for _ in range(count - 1)))
    return [0.0, *(time / times[-1] * len(times) / rate for time in times)]


def _cpu_wanted_s() -> float:
    """How long this thread has run, or waited for a core. 0 where the system does not tell."""
    with suppress(OSError, ValueError), open("/proc/thread-self/schedstat") as file:
        return sum(map(int, file.read().split()[:2])) / 1e9
    return 0.0


@contextmanager
def _room_for(connections: int) -> Iterator[None]:
    """Enough descriptors, and no pause for garbage collection. Children inherit neither."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = connections + _SPARE_DESCRIPTORS
    if hard != resource.RLIM_INFINITY and needed > hard:
        raise HostError(
            f"{connections} streams need more open files than the host's limit of {hard}",
            fix="lower --concurrency, or raise `ulimit -Hn` there",
        )
    if soft != resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, needed), hard))
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

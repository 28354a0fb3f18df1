"""Follows a card's clock while a program runs on it."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Optional

from gpubench.agent.errors import Error
from gpubench.agent.gpus import smi
from gpubench.agent.gpus.smi import Gpu
from gpubench.agent.kernels.plan import Clocks

_INTERVAL_S = 0.25
_STEADY = 0.9  # of the highest clock so far


class Watch:
    def __init__(self, env: Mapping[str, str], gpu: Optional[Gpu]) -> None:
        self.samples: list[Gpu] = []
        self._env, self._gpu = env, gpu
        self._done = threading.Event()

    def __enter__(self) -> "Watch":
        if self._gpu:
            threading.Thread(target=self._poll, args=[self._gpu.uuid], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()

    def _poll(self, uuid: str) -> None:
        while not self._done.wait(_INTERVAL_S):
            with suppress(Error):  # the end of a program also ends a query that is under way
                self.samples.extend(smi.cards(self._env, uuid))


def clocks_of(samples: Sequence[Gpu]) -> Optional[Clocks]:
    """The highest clock, and the lowest after it: a card that is waking up is not a slow one."""
    busy = [gpu for gpu in samples if gpu.sm_clock_mhz and gpu.utilization != 0]
    speeds = [gpu.sm_clock_mhz or 0 for gpu in busy]
    if not speeds:
        return None
    awake = next(at for at, speed in enumerate(speeds) if speed >= _STEADY * max(speeds))
    throttling = sorted({reason for gpu in busy for reason in gpu.throttling})
    return Clocks(min(speeds[awake:]), max(speeds), tuple(throttling))


def doubts(clocks: Optional[Clocks]) -> tuple[str, ...]:
    if clocks is None:
        return ()
    cause = f" ({', '.join(clocks.throttling)})" if clocks.throttling else ""
    if clocks.lowest_mhz < _STEADY * clocks.highest_mhz:
        return (f"the SM clock fell from {clocks.highest_mhz} to {clocks.lowest_mhz} MHz{cause}",)
    return (f"the card was throttled{cause}",) if cause else ()

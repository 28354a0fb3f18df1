"""Tells a program that hangs from one that is only slow, by how long it goes without a report.

The harness reports a pulse between launches, and before it rests or waits for the service, so
pacing counts for nothing here. What remains is measured on the first run that passes.
"""

import math
import time
from typing import Callable, NamedTuple, Optional

_LEAST_S, _MARGIN = 5.0, 4


class _Silences(NamedTuple):
    starting_s: float = 0.0  # before its first report, as while it imports PyTorch
    working_s: float = 0.0


class HangDetector:
    """For one program at a time."""

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self._limits: dict[str, _Silences] = {}
        self.begin("", math.inf)

    def begin(self, program: str, otherwise_s: Optional[float]) -> None:
        """`otherwise_s` is the limit for a program that has never passed; None sets none at all."""
        unknown_s = math.inf if otherwise_s is None else otherwise_s
        known = None if otherwise_s is None else self._limits.get(program)
        self._program, self._limit = program, known or _Silences(unknown_s, unknown_s)
        self._longest, self._due, self._started = _Silences(), self._now(), False
        self.tripped = False

    def heard(self, quiet_s: float = 0.0) -> None:
        """`quiet_s` is how long the program means to be quiet now."""
        silence = self._now() - self._due
        if self._started:
            self._longest = self._longest._replace(working_s=max(self._longest.working_s, silence))
        else:
            self._longest = _Silences(silence, 0.0)
        self._due, self._started = self._now() + quiet_s, True

    def passed(self) -> None:
        self.heard()
        limits = _Silences(*(max(_LEAST_S, _MARGIN * each) for each in self._longest))
        self._limits.setdefault(self._program, limits)

    def overdue(self) -> str:
        """Why the program is to be ended now; empty if it is not."""
        limit_s = self._limit.working_s if self._started else self._limit.starting_s
        if self._now() - self._due <= limit_s:
            return ""
        self.tripped = True
        return f"made no progress for {limit_s:.0f} s, and was ended; allow longer with --timeout"

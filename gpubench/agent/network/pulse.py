"""Tells a scheduler that hangs from one that is busy, without making it generate."""

import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable, Optional

from gpubench.agent.network.endpoints import Endpoints
from gpubench.contract.engines import Pulse

SILENCE_S = 30.0
_LOOKS = 15  # at its counters and its log, within that time
_LOG_BYTES = 1 << 20


def silence(
    endpoints: Endpoints,
    log: Optional[Path],
    waiting: Callable[[float], None] = lambda seconds: None,
    patience_s: float = SILENCE_S,
) -> str:
    """Empty at the first sign of life. Until then, `waiting` is told for how long there is none."""
    pulse = endpoints.engine.pulse
    if pulse is None:
        return ""
    began, progress = time.monotonic(), _Progress(endpoints, pulse, log)
    asking = threading.Thread(target=endpoints.page, args=[pulse.path, 2 * patience_s], daemon=True)
    asking.start()
    while (waited_s := time.monotonic() - began) < patience_s:
        if waited_s > patience_s / _LOOKS:
            waiting(waited_s)
        asking.join(patience_s / _LOOKS)
        if not asking.is_alive() or progress.was_made():
            return ""
    seen = " or ".join(progress.witnesses)
    return f"its scheduler gave no answer for {patience_s:g} s, and " + (
        f"no progress showed in its {seen}" if seen else "neither its counters nor its log are seen"
    )


class _Progress:
    """Only a step's own lines count: the HTTP server goes on logging requests, ours among them."""

    def __init__(self, endpoints: Endpoints, pulse: Pulse, log: Optional[Path]) -> None:
        self._endpoints, self._pulse, self._log = endpoints, pulse, log
        self._tokens: Optional[float] = None
        self._offset: Optional[int] = None
        if log and os.path.isfile(log):
            with suppress(OSError), log.open("rb") as file:
                self._offset = file.seek(0, 2)

    @property
    def witnesses(self) -> list[str]:
        seen = {"counters": self._tokens, "log": self._offset}
        return [name for name, value in seen.items() if value is not None]

    def was_made(self) -> bool:
        return self._logged_a_step() or self._counted_more()

    def _counted_more(self) -> bool:
        before, now = self._tokens, self._endpoints.total(self._pulse.tokens, timeout_s=2)
        self._tokens = before if now is None else now
        return before is not None and self._tokens != before

    def _logged_a_step(self) -> bool:
        if self._log is None or self._offset is None:
            return False
        with suppress(OSError), self._log.open("rb") as file:
            size = file.seek(0, 2)
            rotated = size < self._offset
            file.seek(max(0 if rotated else self._offset, size - _LOG_BYTES))
            return bool(re.search(self._pulse.step_line.encode(), file.read(_LOG_BYTES)))
        return False

"""Watches a server's log and port, on behalf of its supervisor, until it is ready or doomed."""

import re
import threading
import time
from collections.abc import Mapping
from typing import Callable, Optional

from gpubench.agent.secrets import Mask
from gpubench.agent.servers.health import diagnosis, readiness
from gpubench.agent.servers.health.crash_kinds import KNOWN
from gpubench.agent.servers.health.log_lines import is_harmless, lines_of
from gpubench.agent.servers.health.readiness import Readiness
from gpubench.agent.servers.store.logfile import LogFile
from gpubench.contract.processes import ProcessId
from gpubench.contract.recipe import Recipe

_SETTLE_S = 1.0  # a program with neither port nor probe is ready once it has lived this long
_LOG_LAG_S = 2.0  # how long after its answer a line may reach the log, as through `tee`
_BATCH_BYTES = 1 << 20
_LONGEST_LINE = 1 << 16


class Startup:
    def __init__(
        self,
        recipe: Recipe,
        log: LogFile,
        secrets: Mapping[str, str],
        members: Callable[[], list[ProcessId]],
    ) -> None:
        self._recipe, self._log, self._secrets, self._members = recipe, log, secrets, members
        self._began = time.monotonic()
        self._fatal = diagnosis.fatal_lines(recipe)
        self._offset, self._unfinished = 0, b""
        self._announced = not recipe.ready.log
        self._probed = Readiness(lacking="it has not answered yet" if recipe.port else "")
        self.doomed_at: Optional[float] = None  # when a fatal line was read
        self.first_error: Optional[int] = None  # an offset shortly before it
        self.suspicion = ""
        self._unlogged = list(recipe.must_log)
        self._answered_s: Optional[float] = None  # since when only `must_log` has been lacking
        self.omitted = ""  # a pattern of `must_log` for which it is too late
        if recipe.port:  # a probe can hang, and must not hold up the news of a crash
            threading.Thread(target=self._probe, daemon=True).start()

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._began

    def look(self) -> Readiness:
        self._read()
        if self.doomed_at is not None:
            return Readiness(lacking="it has reported a fatal error")
        if not self._announced:
            return Readiness(lacking=f"no line of its log matches {self._recipe.ready.log}")
        if not (self._recipe.port or self._recipe.ready.log) and self.elapsed_s < _SETTLE_S:
            return Readiness(lacking="it has only just started")
        probed = self._probed  # which another thread changes
        return self._await_lines() if self._unlogged and not probed.lacking else probed

    def _await_lines(self) -> Readiness:
        self._answered_s = self._answered_s or self.elapsed_s
        if self.elapsed_s - self._answered_s > _LOG_LAG_S:
            self.omitted = self._unlogged[0]
        return Readiness(lacking=f"no line of its log matches {self._unlogged[0]}")

    def _probe(self) -> None:
        while self._probed.lacking:
            time.sleep(min(1.0, 0.02 + self.elapsed_s / 50))
            members, launch = self._members(), self._log.path.parent
            self._probed = readiness.ready(self._recipe, members, self._secrets, launch)

    def _read(self) -> None:
        if self._log.size() < self._offset:
            self._offset, self._unfinished = 0, b""
        deadline = time.monotonic() + 0.3
        while time.monotonic() < deadline:
            piece = self._log.read(self._offset, _BATCH_BYTES)
            if not piece.data:
                break
            data = self._unfinished + piece.data
            self._scan(data, piece.end - len(data))
            self._offset, self._unfinished = piece.end, data.rpartition(b"\n")[2][-_LONGEST_LINE:]

    def _scan(self, data: bytes, offset: int) -> None:
        lines = lines_of(data.decode(errors="replace"))
        if not self._announced:
            self._announced = any(map(re.compile(self._recipe.ready.log).search, lines))
        self._unlogged = [p for p in self._unlogged if not any(map(re.compile(p).search, lines))]
        fatal = (line for pattern in self._fatal for line in filter(pattern.search, lines))
        if self.doomed_at is None and not all(map(is_harmless, fatal)):
            self.doomed_at, self.first_error = time.monotonic(), offset
        if not self.suspicion:
            whole = Mask(self._secrets).data(data.rpartition(b"\n")[0]).decode(errors="replace")
            errors = filter(KNOWN.search, lines_of(whole))
            self.suspicion = next((e[:400] for e in errors if not is_harmless(e)), "")

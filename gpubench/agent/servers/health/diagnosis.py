"""Why a server died, from its log.

The cause is seldom at the end: every rank repeats it, and then the parent fails in its own way.
Nor is it the first error, which the server may have survived. See docs/reference/crashes.md.
"""

import re
import signal
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple, Optional

from gpubench.agent.process.exits import signal_of
from gpubench.agent.servers.health import log_lines
from gpubench.agent.servers.health.crash_kinds import KINDS, KNOWN, advice_for_signal
from gpubench.agent.servers.health.incidents import Gravity, Incident, incidents
from gpubench.agent.servers.health.log_lines import LogLine
from gpubench.contract.recipe import Recipe


class CrashDiagnosis(NamedTuple):
    cause: str  # a kind's name, "signal", "error" or "unknown"
    headline: str
    evidence: str
    advice: str


# A server that logs one of these has outlived whatever came before.
_AT_WORK = re.compile(
    r'HTTP/[\d.]+" [2-5]\d\d|(?:Prefill|Decode) batch|generation throughput|slots are idle'
    r"|stop processing|ready to roll|startup complete|is listening on"
    r"|request: POST \S+ \S+ [2-5]\d\d|\| processing task|prompt processing"
)
# After a caught error, word that the program goes on; and within how many lines it comes.
_RECOVERY, _RECOVERY_LINES = re.compile(r"(?i)\b(?:retrying|falling back)\b"), 4
# In lines: from an error to the next of the same failure; and how long a traceback's tail may be.
_NEAR, _FAR = 8, 400
_REACH = {Gravity.MENTION: _NEAR, Gravity.COMPLAINT: 100, Gravity.LOGGED: _FAR}
# Other ranks go on working for a moment after one has died.
_WORK_AFTER_A_DEATH = 50
_WIDTH = 400


def diagnose(log: str, recipe: Recipe, returncode: Optional[int]) -> CrashDiagnosis:
    lines = log_lines.parse(log)
    if len(work := _work(lines, recipe)) > _WORK_AFTER_A_DEATH:
        lines = lines[work[-_WORK_AFTER_A_DEATH - 1] :]  # all before was survived
    errors = [re.compile(pattern) for pattern in recipe.traits.errors]
    found = incidents(lines, fatal_lines(recipe), errors)
    unsurvived = _unsurvived(found, lines, _work(lines, recipe))
    if cause := _cause(unsurvived, len(lines), returncode):
        return _explained(cause, lines, recipe)
    ending = "\n".join(line.whole[:_WIDTH] for line in lines[-5:])
    if number := signal_of(returncode):
        return CrashDiagnosis("signal", "", ending, advice_for_signal(number))
    return CrashDiagnosis("unknown", "", ending, "")


def fatal_lines(recipe: Recipe) -> list["re.Pattern[str]"]:
    of_plugins = recipe.traits.plugin_failures if recipe.plugins else ()
    return [re.compile(pattern) for pattern in (*recipe.traits.fatal, *of_plugins, *recipe.fatal)]


def _work(lines: Sequence[LogLine], recipe: Recipe) -> list[int]:
    signs = [_AT_WORK, *([re.compile(recipe.ready.log)] if recipe.ready.log else [])]
    return [n for n, line in enumerate(lines) if any(sign.search(line.whole) for sign in signs)]


def _unsurvived(found: list[Incident], lines: Sequence[LogLine], work: list[int]) -> list[Incident]:
    def survived(incident: Incident) -> bool:
        after = lines[incident.end + 1 : incident.end + 1 + _RECOVERY_LINES]
        if incident.gravity < Gravity.UNCAUGHT and any(_RECOVERY.search(a.text) for a in after):
            return True
        least = Gravity.UNCAUGHT if incident.of_worker else Gravity.FATAL
        needed = _WORK_AFTER_A_DEATH if incident.gravity >= least else 1
        return len(work) >= needed and work[-needed] > incident.end

    return [incident for incident in found if not survived(incident)]


def _cause(found: list[Incident], length: int, returncode: Optional[int]) -> Optional[Incident]:
    echoes = [incident for incident in found if incident.is_echo]
    ends = [*(echo.start for echo in echoes), length]
    own = [each for each in found if not each.is_echo and _is_near(each, ends)]
    if fatal := next((incident for incident in own if incident.gravity == Gravity.FATAL), None):
        earlier = [incident for incident in own if incident.start < fatal.start]
        return (fatal.signal and _before_signal(earlier, fatal.start, fatal.signal)) or fatal
    number = signal_of(returncode)
    # An engine that has lost a worker says so, and then kills itself.
    if number and not (echoes and length - echoes[-1].end <= _FAR):
        return _before_signal(own, length, number)
    killed = next((incident for incident in echoes if incident.signal), None)
    return _last_failure(own, returncode) or killed or next(iter(echoes), None)


def _is_near(incident: Incident, ends: list[int]) -> bool:
    """The slighter an error is, the less may follow it if it is to explain the end."""
    if incident.gravity >= Gravity.UNCAUGHT:
        return True
    reach = _FAR if KNOWN.search(incident.headline) else _REACH[incident.gravity]
    return ends[bisect_left(ends, incident.end)] - incident.end <= reach


def _before_signal(found: list[Incident], line: int, number: int) -> Optional[Incident]:
    """A program aborts itself for a reason that it has just given. Other signals come unannounced,
    unless they strike a program that is already on its way out."""
    if number == signal.SIGABRT:
        return _last_failure(found, None)
    uncaught = [incident for incident in found if incident.gravity == Gravity.UNCAUGHT]
    return _last_failure(uncaught, None) if uncaught and line - uncaught[-1].end <= _NEAR else None


def _last_failure(found: list[Incident], returncode: Optional[int]) -> Optional[Incident]:
    if not found:
        return None
    recent = [each for each in found if found[-1].start - each.end <= _FAR]
    uncaught = [each for each in recent if each.gravity == Gravity.UNCAUGHT]
    if uncaught and not _outlived(uncaught[-1], recent, returncode):
        # Only one exception can end a process, but the first worker to fail takes the rest along.
        return next((each for each in uncaught if each.of_worker), uncaught[-1])
    burst = [found[-1]]
    for earlier in reversed(found[:-1]):
        if burst[-1].start - earlier.end > _NEAR or earlier.gravity == Gravity.UNCAUGHT:
            break
        # ggml's `file:line: CUDA error` only announces `CUDA error: …`.
        if not burst[-1].headline.startswith(f"{earlier.headline.rpartition(': ')[2]}: "):
            burst.append(earlier)
    return max(reversed(burst), key=lambda each: (each.gravity, bool(KNOWN.search(each.headline))))


def _outlived(exception: Incident, found: list[Incident], returncode: Optional[int]) -> bool:
    """Whether a program printed an exception, and went on to fail in another way."""
    later = [each for each in found if each.start > exception.end]
    if returncode not in (None, 0, 1) and not signal_of(returncode):  # Python would end with 1
        return bool(later)
    caught = not (exception.reached_the_top or exception.of_worker)
    if not caught or not later or later[0].start == exception.end + 1:  # which may be its message
        return False
    return any(each.gravity > Gravity.MENTION for each in later)


def _explained(cause: Incident, lines: Sequence[LogLine], recipe: Recipe) -> CrashDiagnosis:
    evidence = [line[:_WIDTH] for line in cause.evidence]
    if cause.signal:
        headline = f"{cause.signal.name} ended one of its processes"
        said = "\n".join([cause.headline[:_WIDTH], *evidence])
        return CrashDiagnosis("signal", headline, said, advice_for_signal(cause.signal))
    shape = _shape(cause.headline)
    if (times := sum(_shape(line.text) == shape for line in lines[cause.start :])) > 1:
        evidence.append(f"(the log has this error {times} times)")
    kind = next((kind for kind in KINDS if re.search(kind.pattern, cause.headline)), None)
    advice = kind.advice if kind else ""
    if kind and kind.name == "out-of-memory" and recipe.traits.memory_advice:
        advice = f"{recipe.traits.memory_advice}; {advice}"
    name = kind.name if kind else "error"
    return CrashDiagnosis(name, cause.headline[:_WIDTH], "\n".join(evidence), advice)


def _shape(line: str) -> str:
    """Ranks differ only in their numbers."""
    return re.sub(r"[\d.]+", "", line.strip())

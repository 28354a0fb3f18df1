"""Where each kernel of a trace was launched: in which phase, by which operator, on which line."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby

from gpubench.contract.engines import ENGINES
from gpubench.contract.traces import LaunchSite
from gpubench.results.timeline import ANNOTATION, LAUNCH, OPERATOR, PYTHON, TimedEvent
from gpubench.results.traced_code import PythonFrame, TracedCode

_PHASES = [
    (re.compile(pattern), phase)
    for engine in ENGINES.values()
    for phase, pattern in (engine.profiler.phases.items() if engine.profiler else ())
]
_MOST_CALLS = 500  # of one run of a function; later ones are looked up by their name alone
_MOST_SHAPES = 8  # for one kernel on one line
_MOST_LINES = 4
_CALLERS = 3
# What a trace calls `torch.ops.space.name(…)` and Triton's `name[grid](…)`.
_NAMELESS = ("__call__", "<lambda>")

_Tally = dict[LaunchSite, tuple[int, float]]  # calls and µs, by a site that has neither


@dataclass(slots=True)
class _Open:
    """An event that has begun and not ended."""

    event: TimedEvent
    name: str  # by which its caller's source knows it
    frame: PythonFrame | None  # if it is a function of the engine's
    calls: list[str] = field(default_factory=list)
    made: int = 0  # how many calls, those beyond _MOST_CALLS too
    launched: dict[tuple[int, str], _Tally] = field(default_factory=dict)  # by call


def find(
    events: Iterable[TimedEvent], kernels: Sequence[str], code: TracedCode
) -> list[LaunchSite]:
    """Slowest first. `kernels` has the name for each number."""
    finder = _Finder(kernels, code)
    for _, of_a_thread in groupby(events, lambda event: event.thread):
        finder.follow(of_a_thread)
    sites = (
        site._replace(calls=n, total_us=round(us, 3)) for site, (n, us) in finder.sites.items()
    )
    return sorted(sites, key=lambda site: -site.total_us)


class _Finder:
    def __init__(self, kernels: Sequence[str], code: TracedCode) -> None:
        self._kernels, self._code = kernels, code
        self._stack: list[_Open] = []
        self._shapes: Counter[LaunchSite] = Counter()
        self.sites: _Tally = {}

    def follow(self, events: Iterable[TimedEvent]) -> None:
        """A step's span begins inside one Python call and ends in another, so it is kept apart."""
        stack, phase, phase_ends = self._stack, "", 0.0
        for event in events:
            while stack and stack[-1].event.start + stack[-1].event.length <= event.start:
                self._close(stack.pop())
            if event.kind == LAUNCH:
                self._launch(event, phase if event.start < phase_ends else "")
            elif event.kind != ANNOTATION:
                self._open(event)
            elif found := next((name for mark, name in _PHASES if mark.match(event.name)), ""):
                phase, phase_ends = found, event.start + event.length
        while stack:
            self._close(stack.pop())

    def _open(self, event: TimedEvent) -> None:
        name, frame = _python(event.name) if event.kind == PYTHON else (event.name, None)
        if self._stack and (caller := self._stack[-1]).frame:
            caller.made += 1
            if caller.made <= _MOST_CALLS:
                caller.calls.append(name)
        self._stack.append(_Open(event, name, frame))

    def _launch(self, event: TimedEvent, phase: str) -> None:
        site, stack = LaunchSite(event.kernel, phase), self._stack
        if "GraphLaunch" in event.name:
            self._record(site._replace(in_graph=True), event.calls, event.total_us)
            return
        own = [at for at, each in enumerate(stack) if each.frame]
        inside = stack[own[-1] + 1 :] if own else stack
        operators = [each.event for each in inside if each.event.kind == OPERATOR]
        if operators:
            names = dict.fromkeys((operators[0].name, operators[-1].name))
            site = site._replace(operator=" > ".join(names), shapes=operators[-1].shapes)
        if not own:
            self._record(site, event.calls, event.total_us)
            return
        function, name = stack[own[-1]], inside[0].name if inside else ""
        index = function.made - 1 if inside and function.made <= _MOST_CALLS else -1
        if name in _NAMELESS:
            name = (
                operators[0].name.rpartition("::")[2] if operators else self._kernels[event.kernel]
            )
            if index >= 0:
                function.calls[index] = name
        frames = (frame for at in reversed(own[-1 - _CALLERS : -1]) if (frame := stack[at].frame))
        callers = tuple(f"{self._code.place(f.file, f.line)} {f.function}" for f in frames)
        tally = function.launched.setdefault((index, name), {})
        _add(tally, site._replace(callers=callers), event.calls, event.total_us)

    def _close(self, ended: _Open) -> None:
        if not (ended.launched and (frame := ended.frame)):
            return
        code = self._code
        aligned, source = code.lines_of(frame, tuple(ended.calls)), code.function(frame)
        for (index, name), tally in ended.launched.items():
            lines = aligned[index] if index >= 0 else source.lines_named(name) if source else ()
            lines = lines if len(lines) <= _MOST_LINES else ()
            for site, (calls, total_us) in tally.items():
                placed = site._replace(
                    source=code.place(frame.file, lines[0] if lines else frame.line),
                    function=frame.function,
                    lines=lines,
                    code=code.text_at(frame.file, lines[0]) if len(lines) == 1 else "",
                )
                self._record(placed, calls, total_us)

    def _record(self, site: LaunchSite, calls: int, total_us: float) -> None:
        """Shapes grow with every token, so only the first few are told apart."""
        if site not in self.sites:
            shapeless = site._replace(shapes="")
            self._shapes[shapeless] += 1
            site = site if self._shapes[shapeless] <= _MOST_SHAPES else shapeless
        _add(self.sites, site, calls, total_us)


def _add(tally: _Tally, site: LaunchSite, calls: int, total_us: float) -> None:
    before = tally.get(site, (0, 0.0))
    tally[site] = (before[0] + calls, before[1] + total_us)


@lru_cache(1 << 14)
def _python(name: str) -> tuple[str, PythonFrame | None]:
    frame = PythonFrame.named(name)
    return (frame.function, frame if frame.is_the_engines else None) if frame else (name, None)

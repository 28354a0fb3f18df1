"""Tells of a search as it goes: a line for each point, in place of all that its programs say."""

from gpubench.contract.build import spelled
from gpubench.contract.journal import Output
from gpubench.contract.kernels import Began, Ended, Reported
from gpubench.contract.tuning import (
    TODAY,
    Outlook,
    PointChosen,
    PointRuns,
    PointTimed,
    RuledOut,
)
from gpubench.render import words
from gpubench.render.progress import Narrator
from gpubench.render.terminal import Terminal
from gpubench.render.tuning import CAUSES

# A log without a status line gets the estimate again after this many points.
_ESTIMATE_EVERY = 25


class TuningNarrator:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal, self._narrator = terminal, Narrator(terminal)
        self._names = {TODAY: "today's values"}
        self._turn = PointRuns(TODAY, final=False)
        self._finalists = {TODAY}
        self._estimated_at: int | None = None

    def __call__(self, event: object) -> None:
        say = self._terminal.say
        match event:
            case PointChosen(number, values):
                self._names[number] = spelled(values)
            case PointTimed(number, figure, rate_unit):
                say(f"{self._names[number]}: {words.significant(figure, 4)} {rate_unit or 'µs'}")
            case RuledOut(number, cause, reason):
                say(f"{self._names[number]}: {CAUSES[cause]}: {reason}", "yellow")
            case Outlook():
                self._outlook(event)
            case PointRuns(number, final):
                self._turn = event
                if final and number not in self._finalists:
                    self._finalists.add(number)
                    say(f"{self._names[number]} is a finalist: testing it, and timing it afresh")
            case Began() if self._turn.final or self._estimated_at is None:
                turn = f" ({event.process + 1}/{event.processes})" if self._turn.final else ""
                self._terminal.status(f"{event.kind} of {self._names[self._turn.point]}{turn}")
            case Began() | Output() | Reported() | Ended():
                pass
            case _:
                self._narrator(event)

    def _outlook(self, outlook: Outlook) -> None:
        tried, expected, remaining_s = outlook
        text = f"{tried:,} of {words.count(expected, 'point')} tried"
        text += f"; about {words.duration(remaining_s)} to go"
        if self._estimated_at is None or tried >= self._estimated_at + _ESTIMATE_EVERY:
            self._estimated_at = tried
            self._terminal.say(text, "cyan")
        self._terminal.status(text, tried, expected)

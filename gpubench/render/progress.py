"""Tells the user of events as they happen."""

from gpubench.agent.build.targets import Built
from gpubench.agent.events import Note, Progress
from gpubench.agent.jobs.journal import Finished, Output
from gpubench.agent.kernels.plan import Began, Ended, Equipped, Placed, Reported
from gpubench.render import words
from gpubench.render.sync import summary, warnings
from gpubench.render.terminal import Terminal
from gpubench.workflows.remote import Acting
from gpubench.workflows.sync import Synced

_VERBS = {"compile": "compiled", "link": "linked", "make": "made"}


class Narrator:
    """An `Emit`. A command with events of its own handles those, and passes on the rest."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal, self._say = terminal, terminal.say
        self._running: Began | None = None
        self._partial_line = ""

    def __call__(self, event: object) -> None:
        match event:
            case Acting(host, folder):
                self._say(f"host {host}: {folder}", "dim")
            case Note(text, warning):
                self._say(f"warning: {text}" if warning else text, "yellow" if warning else "")
            case Progress():
                self._terminal.status(*event)
            case Synced():
                self._say(summary(event), "dim")
                for text in warnings(event):
                    self._say(text, "yellow")
            case Equipped(_, toolchain, archs):
                self._say(f"nvcc {toolchain.version} for {', '.join(archs)}", "dim")
            case Built() if event.reason:
                self._built(event)
            case Placed():
                self._placed(event)
            case Began():
                self._running = event
                self._terminal.status(self._title())
            case Output():
                self._output(event.text)
            case Reported(_, {"event": "progress", "done": int(done), "cases": int(cases)}):
                self._terminal.status(self._title(), done, cases)
            case Ended():
                self._ended(event)
            case Finished():
                self._end_line()

    def _built(self, built: Built) -> None:
        self._end_line()
        took = words.duration(built.seconds)
        self._say(f"{_VERBS[built.step]} {built.name} in {took}: {built.reason}")
        if built.warnings:
            self._say(built.warnings, "yellow")

    def _placed(self, placed: Placed) -> None:
        if placed.gpu is None:
            self._say("this host has no GPU: whatever needs one will be skipped", "yellow")
        else:
            shared = ", shared with another process" if placed.shared else ""
            self._say(f"GPU {placed.gpu.number}: {placed.gpu.name}{shared}", "dim")

    def _title(self) -> str:
        if self._running is None:
            return ""
        _, _, _, name, kind, process, processes = self._running[:7]
        return f"{kind} {name}" + (f" ({process + 1}/{processes})" if processes > 1 else "")

    def _output(self, text: str) -> None:
        """A carriage return starts its line again, as in a progress bar."""
        *lines, rest = (self._partial_line + text).split("\n")
        self._partial_line = rest[rest.rfind("\r", 0, -1) + 1 :]
        if lines:
            self._say("\n".join("  " + line.rstrip("\r").rpartition("\r")[2] for line in lines))
        if len(self._partial_line) > 1 << 16:
            self._end_line()

    def _end_line(self) -> None:
        if self._partial_line:
            self._say("  " + self._partial_line.rstrip("\r"))
        self._partial_line = ""

    def _ended(self, ended: Ended) -> None:
        self._end_line()
        if ended.status == "passed":
            when = "earlier, unchanged" if ended.reused else f"in {words.duration(ended.seconds)}"
            self._say(f"{self._title()} passed {when}", "green")
        else:
            style = "red" if ended.status == "failed" else "yellow"
            self._say(f"{self._title()} {ended.status}: {ended.reason}", style)

"""Tells the user of events as they happen."""

from collections import deque

from gpubench.contract.build import Built, Defined
from gpubench.contract.debugging import CrashSite
from gpubench.contract.events import Note, Progress
from gpubench.contract.journal import Finished, Output
from gpubench.contract.kernels import Began, Ended, Equipped, Placed, Reported
from gpubench.contract.patches import Patched
from gpubench.render import words
from gpubench.render.defines import parameters
from gpubench.render.sync import summary, warnings
from gpubench.render.terminal import Terminal
from gpubench.workflows.hosts.remote import HostChosen
from gpubench.workflows.tree.sync import Synced

_VERBS = {"compile": "compiled", "link": "linked", "make": "made", "configure": "configured"}
_LAST_LINES = 50  # of a repeat that fails


class Narrator:
    """An `Emit`. A command with events of its own handles those, and passes on the rest."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal, self._say = terminal, terminal.say
        self._running: Began | None = None
        self._partial_line = ""
        self._paced = self._is_repeat = False
        self._held_back: deque[str] = deque(maxlen=_LAST_LINES)

    def __call__(self, event: object) -> None:
        match event:
            case HostChosen(host, folder):
                self._say(f"host {host}: {folder}", "dim")
            case Note(text, warning=True):
                self._terminal.warn(f"warning: {text}")
            case Note(text):
                self._say(text)
            case Progress():
                self._terminal.status(*event)
            case Synced():
                self._say(summary(event), "dim")
                for text in warnings(event):
                    self._say(text, "yellow")
            case Equipped(toolchain=None):
                self._say("this host has no nvcc that will do, so no harness either", "dim")
            case Equipped(_, toolchain, archs) if toolchain:
                self._say(f"nvcc {toolchain.version} for {', '.join(archs)}", "dim")
            case Defined(revision=0):
                self._say(parameters(event))
            case Built() if event.reason:
                self._built(event)
            case Placed():
                self._placed(event)
            case Patched(patches):
                from gpubench.render.patches import patch_lines

                self._say("\n".join(patch_lines(patches)), "yellow")
            case Began():
                self._running, self._is_repeat = event, event.process > 0
                self._terminal.status(self._title())
            case Output():
                self._output(event.text)
            case Reported(_, {"event": "start", "cases": int(cases), "estimate_s": seconds}):
                self._estimate(cases, seconds)
            case Reported(_, {"event": "progress", "done": int(done), "cases": int(cases)}):
                self._terminal.status(self._title(), done, cases)
            case Ended():
                self._ended(event)
            case CrashSite(_, place, function, source):
                self._say(f"crashed at {place}, in {function}\n  {source}", "red")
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
            return
        card = f"GPU {placed.gpu.number}: {placed.gpu.name}"
        if placed.sharing is None:
            self._say(card, "dim")
            return
        duty, reserve, mps = placed.sharing
        self._paced = duty < 1
        names = dict.fromkeys(t.name.rpartition("/")[2] for t in placed.gpu.tenants if t.name)
        company = words.some(list(names)) or "another process"
        pace = f"paced to {duty * 100:g}% of its time" if self._paced else "not paced"
        self._say(f"{card}, shared with {company}: {pace}, leaving {words.size(reserve)} free")
        if mps:
            self._say("under MPS the others run at the same time: no verdicts", "yellow")

    def _estimate(self, cases: int, seconds: object) -> None:
        """Before a bench times anything. The harness's figure is for one process."""
        began = self._running
        if began and not began.process and cases and isinstance(seconds, int | float):
            processes = words.count(began.processes, "process", "processes")
            work = f"{words.count(cases, 'case')} in {processes}"
            total = words.duration(seconds * began.processes) + (", paced" if self._paced else "")
            self._say(f"{self._subject(began)}: {work}, about {total}")

    def _subject(self, began: Began) -> str:
        return f"{began.kind} {began.name}" + (f" of {began.label}" if began.revision else "")

    def _title(self) -> str:
        if self._running is None:
            return ""
        began = self._running
        turn = f" ({began.process + 1}/{began.processes})" if began.processes > 1 else ""
        return self._subject(began) + turn

    def _output(self, text: str) -> None:
        """A carriage return starts its line again, as in a progress bar."""
        *lines, rest = (self._partial_line + text).split("\n")
        self._partial_line = rest[rest.rfind("\r", 0, -1) + 1 :]
        if lines:
            self._echo([line.rstrip("\r").rpartition("\r")[2] for line in lines])
        if len(self._partial_line) > 1 << 16:
            self._end_line()

    def _end_line(self) -> None:
        if self._partial_line:
            self._echo([self._partial_line.rstrip("\r")])
        self._partial_line = ""

    def _echo(self, lines: list[str]) -> None:
        """A bench's later processes print much what its first did, and their logs have it all."""
        indented = (f"  {line}" for line in lines)
        if self._is_repeat:
            self._held_back += indented
        else:
            self._say("\n".join(indented))

    def _outlook(self, ended: Ended) -> str:
        """The first process is a better guide than the estimate, which knows no set-up."""
        began = self._running
        if began is None or began.process or began.processes == 1 or ended.seconds < 1:
            return ""
        rest = words.duration(ended.seconds * (began.processes - 1))
        return f"; its other processes will take about {rest}"

    def _ended(self, ended: Ended) -> None:
        self._end_line()
        if self._held_back and ended.status == "failed":
            self._say("\n".join(self._held_back))
        self._held_back.clear()
        self._is_repeat = False
        if ended.status == "passed":
            when = "earlier, unchanged" if ended.reused else f"in {words.duration(ended.seconds)}"
            self._say(f"{self._title()} passed {when}{self._outlook(ended)}", "green")
        else:
            style = "red" if ended.status == "failed" else "yellow"
            self._say(f"{self._title()} {ended.status}: {ended.reason}", style)

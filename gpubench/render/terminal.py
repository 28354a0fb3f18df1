"""The two streams: results go to standard output, and everything else to standard error.

rich is imported only when something is drawn, since that takes a tenth of a quick command.
"""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import TYPE_CHECKING, NoReturn, TextIO, TypeVar

from gpubench.contract import codec
from gpubench.contract.colours import without_colours
from gpubench.contract.errors import Problem
from gpubench.render import words
from gpubench.render.parts import Code, Diff, Fact, Heading
from gpubench.render.tables import LONGEST_LINE, PIPE_WIDTH, Table

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

Result = TypeVar("Result")
Part = str | Heading | Fact | Table | Code | Diff
Drawing = Iterable[Part]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text from files and programs must not steer the terminal."""
    text = without_colours(text).encode(errors="backslashreplace").decode()
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


class Terminal:
    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self.live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._progress: Progress | None = None
        self._warned: set[str] = set()

    def say(self, text: str, style: str = "") -> None:
        """One or more lines on standard error."""
        if self.live:
            self._bar().console.print(printable(text), style=style, soft_wrap=True)
        else:
            print(_bounded(text, sys.stderr), file=sys.stderr, flush=True)

    def warn(self, line: str) -> None:
        """Said once. A result that has this very line refers to it, if they are read together."""
        if line not in self._warned:
            self._warned.add(line)
            self.say(line, "yellow")

    def status(self, text: str, done: int = 0, total: int = 0) -> None:
        """A line that the next one replaces. Only a terminal shows it."""
        if self.live:
            bar = self._bar()
            bar.tasks[0].total, bar.tasks[0].finished_time = total or None, None
            bar.update(bar.tasks[0].id, description=printable(text), completed=done)
            bar.start()

    def pass_on(self, text: str, stderr: bool = False) -> None:
        """A program's output, byte for byte."""
        self._stop()
        stream = sys.stderr if stderr else sys.stdout
        stream.buffer.write(text.encode(errors="surrogateescape"))
        stream.buffer.flush()

    def finish(
        self,
        result: Result,
        draw: Callable[[Result], Drawing],
        problem: Problem | None = None,
        status: int | None = None,
    ) -> NoReturn:
        sys.exit(self.present(result, draw, problem, status))

    def present(
        self,
        result: Result,
        draw: Callable[[Result], Drawing],
        problem: Problem | None = None,
        status: int | None = None,
    ) -> int:
        """Shows a command's result, as JSON or drawn, and returns its exit status."""
        self._stop()
        status = (problem.status if problem else 0) if status is None else status
        try:
            if self.as_json:
                fields = codec.encode(result)
                fields.pop("problem", None)
                print(json.dumps({"ok": not status, "error": codec.encode(problem), **fields}))
            else:
                for part in self._unrepeated(draw(result)):
                    _print(part)
            sys.stdout.flush()
        finally:
            self._warned.clear()
            if problem:
                self._explain(problem)
        return status

    def fail(self, problem: Problem) -> NoReturn:
        self.finish({}, lambda nothing: (), problem)

    def _unrepeated(self, drawing: Drawing) -> Drawing:
        """A result that goes elsewhere than the progress did keeps its warnings in full."""
        if not (self._warned and os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())):
            yield from drawing
            return
        for said, parts in groupby(drawing, lambda p: isinstance(p, str) and p in self._warned):
            if not said:
                yield from parts
            else:
                yield f"{words.count(len(list(parts)), 'warning')} during this run: see above"

    def _explain(self, problem: Problem) -> None:
        self.say(f"error: {problem.what}", "bold red")
        if problem.where:
            self.say(f"  at {problem.where}")
        if problem.evidence:
            self.say("\n".join(f"  {line}" for line in problem.evidence.splitlines()))
        if problem.fix:
            self.say(f"  next: {problem.fix}", "cyan")

    def _bar(self) -> "Progress":
        if self._progress is None:
            from rich import progress

            self._progress = progress.Progress(
                progress.SpinnerColumn(finished_text=""),
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(bar_width=20),
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
                console=_console(sys.stderr),
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._progress.add_task("")
        return self._progress

    def _stop(self) -> None:
        if self._progress:
            self._progress.stop()
            self._progress = None  # so that the next one's clock starts anew


def _print(part: Part) -> None:
    match part:
        case Table():
            _print_table(part)
        case Diff():
            console = _console(sys.stdout)
            for line, style in part.lines():
                console.out(printable(line), style=style)
        case Code(text):
            print(printable(text))
        case Heading(text):
            print(_bounded(f"\n{text}", sys.stdout))
        case Fact(label, text):
            print(printable(f"{label:<8} {text}"))
        case _:
            print(_bounded(part, sys.stdout))


def _bounded(text: str, stream: TextIO) -> str:
    """A terminal wraps what it is given. Elsewhere a line stays one line, within reason."""
    text = printable(text)
    if len(text) <= LONGEST_LINE or stream.isatty():
        return text
    from gpubench.render.grid import wrapped

    return "\n".join(
        line if len(line) <= LONGEST_LINE else "\n  ".join(wrapped(line, PIPE_WIDTH - 2))
        for line in text.split("\n")
    )


def _print_table(table: Table) -> None:
    from gpubench.render.grid import lines

    columns = tuple(each._replace(heading=printable(each.heading)) for each in table.columns)
    rows = tuple(
        tuple((printable(t).expandtabs(), style) for t, style in row) for row in table.rows
    )
    console = _console(sys.stdout)

    def paint(text: str, style: str) -> str:
        with console.capture() as painted:
            console.out(text, style=style, end="")
        return painted.get()

    if columns:
        rule = "-" if console.options.ascii_only else "─"
        drawn = lines(
            Table(columns, rows), console.width, paint if console.is_terminal else None, rule
        )
        print("\n".join(drawn))


def _console(stream: TextIO) -> "Console":
    from rich.console import Console

    width = None if stream.isatty() or os.environ.get("COLUMNS") else PIPE_WIDTH
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)

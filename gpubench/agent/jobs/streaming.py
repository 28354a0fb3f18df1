"""Runs one program of a job, passing on its output as it appears."""

import codecs
import errno
import io
import os
import re
import select
import time
import tty
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Callable, NamedTuple, Optional

from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.process.programs import RunningProgram
from gpubench.contract.errors import Failed

MAX_OUTPUT_BYTES = 64 << 20
MAX_OUTPUT_LINES = 2_000_000  # each is searched, so short ones would be slow to reach that size

_LINE_END = re.compile(r"([\r\n])")

Sink = Callable[[str], None]


class Exit(NamedTuple):
    returncode: int
    seconds: float
    cut_off: str = ""  # why we ended it


def stream(
    job: Job,
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    output: Sink,
    *,
    errors: Optional[Sink] = None,
    reports: Optional[Sink] = None,
    timeout_s: Optional[float] = None,
    overdue: Optional[Callable[[], str]] = None,
    stdin: Optional[int] = None,
) -> Exit:
    """Returns when the program, and everything that it started, has ended.

    Without `errors`, both streams go to `output` through a terminal, so that C programs write
    each line at once. `reports` receives what is written to the descriptor in GPUBENCH_FD.
    `overdue` is asked again and again for a reason to end the program.
    """
    started = time.monotonic()
    with ExitStack() as ours:
        readers: dict[int, _Reader] = {}
        with ExitStack() as theirs:

            def channel(sink: Sink, ends: tuple[int, int]) -> int:
                readers[ends[0]] = _Reader(ends[0], sink)
                ours.callback(os.close, ends[0])
                theirs.callback(os.close, ends[1])
                return ends[1]

            stdout = channel(output, os.pipe() if errors else _terminal())
            stderr = channel(errors, os.pipe()) if errors else stdout
            extra = [channel(reports, os.pipe())] if reports else []
            env = {**env, "GPUBENCH_FD": str(extra[0])} if extra else env
            streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            program = ours.enter_context(start(job, command, cwd, env, pass_fds=extra, **streams))
        cut_off = _pump(program, readers, started, timeout_s, overdue)
        seconds = time.monotonic() - started
        job.end_processes()
        while readers and (ready := select.select(list(readers), [], [], 0.5)[0]):
            _read(readers, ready)
    return Exit(program.wait(), seconds, cut_off)


@contextmanager
def start(
    job: Job, command: Sequence[str], cwd: Path, env: Mapping[str, str], **options: Any
) -> Iterator[RunningProgram]:
    """`options` are those of `RunningProgram`."""
    with ExitStack() as stack:
        try:
            program = stack.enter_context(job.program(command, cwd=cwd, env=env, **options))
        except OSError as error:
            raise Failed(
                f"cannot start {command[0]}: {error.strerror}", where=f"{job.site.name}:{cwd}"
            ) from None
        yield program


def _pump(
    program: RunningProgram,
    readers: dict[int, "_Reader"],
    started: float,
    timeout_s: Optional[float],
    overdue: Optional[Callable[[], str]],
) -> str:
    every = list(readers.values())
    while program.running:
        if timeout_s is not None and time.monotonic() - started > timeout_s:
            return f"ran past its time limit of {timeout_s:g} s"
        _read(readers, select.select(list(readers), [], [], 0.1 if readers else 0.005)[0])
        if overdue and (reason := overdue()):
            return reason
        if sum(reader.size for reader in every) > MAX_OUTPUT_BYTES:
            return f"wrote more than {MAX_OUTPUT_BYTES >> 20} MiB of output"
        if sum(reader.lines for reader in every) > MAX_OUTPUT_LINES:
            return f"wrote more than {MAX_OUTPUT_LINES:,} lines of output"
    return ""


def _read(readers: dict[int, "_Reader"], ready: list[int]) -> None:
    for descriptor in ready:
        if not readers[descriptor].read():
            del readers[descriptor]


class _Reader:
    def __init__(self, descriptor: int, sink: Sink) -> None:
        self._descriptor, self._sink = descriptor, sink
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self.size = self.lines = 0

    def read(self) -> int:
        try:
            data = os.read(self._descriptor, 1 << 16)
        except OSError as error:
            if error.errno != errno.EIO:  # how a terminal says that its other end has closed
                raise
            data = b""
        self.size += len(data)
        self.lines += data.count(b"\n")
        if text := self._decoder.decode(data, final=not data):
            self._sink(text)
        return len(data)


def _terminal() -> tuple[int, int]:
    try:
        ours, theirs = os.openpty()
    except OSError:  # some containers have no /dev/pts
        return os.pipe()
    tty.setraw(theirs)
    return ours, theirs


class Lines:
    """A sink that hands on whole lines, without their endings.

    Each drawing of a progress bar is a line too: what follows a `\\r` begins one on the screen.
    """

    _LONGEST = 16 << 20

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._rest = io.StringIO()
        self._redrawing = False  # the last line ended with `\r`, so a `\n` adds no empty one

    def __call__(self, text: str) -> None:
        if self._redrawing or "\r" in text:
            rest = self._take_drawings(text)
        else:
            *lines, rest = text.split("\n")
            if lines:
                lines[0], self._rest = self._rest.getvalue() + lines[0], io.StringIO()
            for line in lines:
                self._sink(line)
        self._rest.write(rest)
        if self._rest.tell() > self._LONGEST:
            self.flush()

    def _take_drawings(self, text: str) -> str:
        """Returns what follows the last ending."""
        *pieces, rest = _LINE_END.split(text)
        for piece, end in zip(pieces[::2], pieces[1::2]):
            self._rest.write(piece)
            if self._rest.tell():
                self.flush()
                self._redrawing = end == "\r"
            elif end == "\n":
                if not self._redrawing:
                    self._sink("")
                self._redrawing = False
        return rest

    def flush(self) -> None:
        if line := self._rest.getvalue():
            self._rest = io.StringIO()
            self._sink(line)

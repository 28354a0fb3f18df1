"""The job's end of contract/console.py: runs a program that the user talks to."""

import fcntl
import os
import select
import struct
import termios
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Optional

from gpubench.agent.interactive import relay
from gpubench.agent.jobs.streaming import start, stream
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.process.exits import shell_status
from gpubench.contract import console, frames
from gpubench.contract.console import ConsoleData, ConsoleReady, Consumed, Resized, Window
from gpubench.contract.errors import Failed, HostError
from gpubench.contract.journal import Output

_IUTF8 = 0x4000  # Backspace erases a whole character. Python names it only from 3.13.
_POLL_S = 0.1
CONSOLE_OUTPUT = 1  # as a program's number; 0 is the build's


def run(
    job: Job,
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    window: Optional[Window] = None,
    stdin: bool = True,
) -> int:
    """In a terminal like `window`, or else through pipes. Returns a shell's exit status."""
    if window:
        returncode = _in_terminal(job, command, cwd, {**env, "TERM": window.term}, window)
    else:
        returncode = _through_pipes(job, command, cwd, env, stdin)
    return shell_status(returncode)


def _through_pipes(
    job: Job, command: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: bool
) -> int:
    theirs = None
    if stdin:
        theirs, ours = os.pipe()
        _Laptop(job).feed(ours)
    end = stream(
        job,
        command,
        cwd,
        env,
        lambda text: job.emit(Output(CONSOLE_OUTPUT, text)),
        errors=lambda text: job.emit(Output(CONSOLE_OUTPUT, text, stderr=True)),
        stdin=theirs,
    )
    if end.cut_off:
        fix = "write it to a file, and `gpubench pull` that"
        raise Failed(f"{command[0]} {end.cut_off}", fix=fix)
    return end.returncode


def _in_terminal(
    job: Job, command: Sequence[str], cwd: Path, env: Mapping[str, str], window: Window
) -> int:
    ours, theirs = _new_terminal(job, window)
    laptop = _Laptop(job)
    laptop.feed(os.dup(ours))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    # `theirs` stays open here, so that reading never fails while the program has it closed.
    with start(job, command, cwd, env, takes_terminal=True, **streams) as program:
        while program.running:
            if select.select([ours], [], [], _POLL_S)[0]:
                laptop.show(os.read(ours, 1 << 16))
        job.end_processes()
    os.close(theirs)
    with suppress(OSError):  # how a terminal says that its other end has closed
        while select.select([ours], [], [], _POLL_S)[0] and (data := os.read(ours, 1 << 16)):
            laptop.show(data)
    laptop.part()
    return program.wait()


def _new_terminal(job: Job, window: Window) -> tuple[int, int]:
    try:
        ours, theirs = os.openpty()
    except OSError as error:
        raise HostError(
            "the host cannot make a terminal",
            where=job.site.name,
            evidence=str(error),
            fix="mount /dev/pts there, or pipe the commands to gpubench's standard input",
        ) from None
    modes = termios.tcgetattr(theirs)
    modes[0] |= _IUTF8
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    _resize(ours, window)
    return ours, theirs


def _resize(terminal: int, window: Window) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", window.rows, window.columns, 0, 0))


class _Laptop:
    def __init__(self, job: Job) -> None:
        """Waits for it to connect."""
        self._job, self._parting = job, False
        self._sending = threading.Lock()
        job.folder.bin.mkdir(exist_ok=True)
        with relay.listening(job.folder.bin) as listener:
            entry = f"{relay.__name__}:relay"
            job.emit(ConsoleReady(tuple(job.folder.scheduler.command(entry, str(job.folder.bin)))))
            self._socket = listener.accept()[0]
        self._incoming = self._socket.makefile("rb")

    def feed(self, program_input: int) -> None:
        """Writes there what is typed, and closes it at the end."""
        threading.Thread(target=self._feed, args=[program_input], daemon=True).start()

    def show(self, data: bytes) -> None:
        self._send(ConsoleData(data))

    def part(self) -> None:
        """Returns when it has shown everything, so that the journal cannot overtake that."""
        self._parting = True
        self.show(b"")
        hang_up = select.poll()
        hang_up.register(self._socket, select.POLLHUP)
        hang_up.poll()

    def _feed(self, program_input: int) -> None:
        try:
            while (message := console.unpack(self._read)) != ConsoleData(b""):
                if isinstance(message, Resized):
                    _resize(program_input, message.window)
                elif isinstance(message, ConsoleData):
                    _write_all(program_input, message.data)
                    self._send(Consumed())
            os.close(program_input)
        except (EOFError, OSError):
            # It stays open: the program must not take a part of its input for the whole.
            if not self._parting:
                self._job.stop(HostError("the program's input was cut short, so it was ended"))

    def _send(self, message: object) -> None:
        with self._sending, suppress(OSError):  # `_feed` notices too
            self._socket.sendall(console.pack(message))

    def _read(self, size: int) -> bytes:
        if len(data := self._incoming.read(size)) < size:
            raise EOFError
        return data


def _write_all(descriptor: int, data: bytes) -> None:
    with suppress(OSError):  # the program reads no more, which is its own affair
        frames.write_all(descriptor, data)

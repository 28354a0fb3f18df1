"""gpubench in a real pseudo-terminal, as a person at a keyboard has it."""

import fcntl
import os
import re
import select
import struct
import termios
import time

import pytest


class Keyboard:
    def __init__(self, project, *arguments, rows=24, columns=80):
        self._ours, self._theirs = os.openpty()
        self.resize(rows, columns)
        self._modes = termios.tcgetattr(self._theirs)
        self.screen, self._seen = "", 0
        self.process = project.start(
            *arguments,
            env={"TERM": "xterm"},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs),
        )

    @property
    def restored(self):
        """Whether the terminal has the modes that it began with."""
        return termios.tcgetattr(self._theirs) == self._modes

    def resize(self, rows, columns):
        fcntl.ioctl(self._ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def expect(self, pattern):
        """Waits for it in what was shown after the last match."""
        __tracebackhide__ = True
        match = self._until(lambda: re.compile(pattern).search(self.screen, self._seen), pattern)
        self._seen = match.end()
        return match

    def wait(self):
        """Its exit status."""
        __tracebackhide__ = True
        self._until(lambda: self.process.poll() is not None and not self._read(), "its end")
        return self.process.returncode

    def _until(self, condition, what):
        __tracebackhide__ = True
        deadline = time.monotonic() + 400
        while not (found := condition()):
            over = self.process.poll() is not None or time.monotonic() > deadline
            if not self._read() and over and not condition():
                pytest.fail(f"waited in vain for {what}; the screen has:\n{self.screen[-3000:]}")
        return found

    def _read(self):
        data = os.read(self._ours, 1 << 16) if select.select([self._ours], [], [], 0.05)[0] else b""
        self.screen += data.decode(errors="replace")
        return data

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._ours)
        os.close(self._theirs)

"""A terminal, and someone at it."""

import fcntl
import os
import select
import termios

import pytest

from tests.rig.waiting import wait_until


class Keyboard:
    """A user at a terminal, who has just typed a command."""

    def __init__(self, project, *arguments):
        self._ours, theirs = os.openpty()
        self._screen = ""
        self.process = project.start(
            *arguments,
            env={"TERM": "xterm"},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
        )
        os.close(theirs)

    def sees(self, text):
        while text not in self._screen and select.select([self._ours], [], [], 0)[0]:
            try:
                self._screen += os.read(self._ours, 4096).decode(errors="replace")
            except OSError:
                pytest.fail(f"the command ended without showing {text!r}:\n{self._screen}")
        return text in self._screen

    def await_text(self, text):
        wait_until(lambda: self.sees(text), f"{text!r} on the screen")

    def answer(self, prompt, line):
        self.await_text(prompt)
        os.write(self._ours, f"{line}\n".encode())

"""This process's standard input and terminal, lent to a program on the host."""

import os
import select
import signal
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from gpubench.contract.console import Window
from gpubench.render.terminal import Terminal

_MOMENT_S = 0.1


class LocalUser:
    """A `User`. It has a terminal if one is `wanted`, and both input and output are one."""

    def __init__(self, screen: Terminal, wanted: bool = True) -> None:
        self._screen = screen
        self._has_terminal = wanted and os.isatty(0) and os.isatty(1)

    def window(self) -> Window | None:
        if not self._has_terminal:
            return None
        columns, rows = os.get_terminal_size(1)
        return Window(os.environ.get("TERM", "dumb"), rows, columns)

    def read(self) -> bytes | None:
        return os.read(0, 1 << 16) if select.select([0], [], [], _MOMENT_S)[0] else None

    def show(self, data: bytes) -> None:
        self._screen.pass_on(data.decode(errors="surrogateescape"))

    @contextmanager
    def handed_over(self) -> Iterator[None]:
        self.show(b"")  # which takes the progress bar away
        if not self._has_terminal:
            yield
            return
        modes, on_term = termios.tcgetattr(0), signal.signal(signal.SIGTERM, _interrupt)
        tty.setraw(0, termios.TCSADRAIN)  # what was typed ahead is kept
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, on_term)
            with suppress(termios.error):  # its window has been closed
                termios.tcsetattr(0, termios.TCSADRAIN, modes)


def _interrupt(*_: object) -> NoReturn:
    """Dying at once would leave the terminal without echo."""
    raise KeyboardInterrupt

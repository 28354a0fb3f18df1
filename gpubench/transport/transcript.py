"""What is said during a login: by the host, by what lies on the way to it, and by ssh."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from gpubench.contract.events import Emit, Note
from gpubench.transport.pipe import HELD_S

# ssh tells what came in place of the host's version only among its debugging messages.
WITH_FIRST_LINES = "-oLogVerbose=kex.c:kex_exchange_identification():*"
_DEBUGGING = re.compile(
    r"^(debug\d: )?kex\.c:kex_exchange_identification\(\):\d+(?: \(.*?\))?: "
    r"(?:banner line \d+: |(?(1).*\n))",
    re.MULTILINE,
)
_LOOK_S = 0.05
_LONGEST_BYTES = 16384  # a banner may hold a QR code


class Transcript:
    def __init__(self, file: BinaryIO, emit: Emit, quiet: bool) -> None:
        """Several processes append to `file`. If `quiet`, only a login that is held is shown."""
        self.file, self._emit = file, emit
        self._from = time.monotonic() + (HELD_S if quiet else 0)
        self._shown = 0
        self._showing = threading.Lock()

    def add(self, text: str) -> None:
        os.write(self.file.fileno(), (text.rstrip() + "\n").encode(errors="replace"))

    def text(self) -> str:
        return self._read(0, self._size())

    def show(self, end: int | None = None) -> None:
        with self._showing:
            start, self._shown = self._shown, max(self._shown, self._size() if end is None else end)
            if text := self._read(start, self._shown):
                self._emit(Note(text))

    @contextmanager
    def shown(self) -> Iterator[None]:
        """As it comes, since the host may be waiting for someone to follow a link in it.

        The last words of a login that fails are left for its error.
        """
        over = threading.Event()

        def follow() -> None:
            size = 0
            while not over.wait(_LOOK_S):
                if time.monotonic() > self._from:
                    self.show(size)
                size = self._size()

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
        finally:
            over.set()
            follower.join()
        if time.monotonic() > self._from:
            self.show()

    def _size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def _read(self, start: int, end: int) -> str:
        start = max(start, end - _LONGEST_BYTES)
        text = os.pread(self.file.fileno(), end - start, start).decode(errors="replace")
        return _DEBUGGING.sub("", text.replace("\r\n", "\n")).strip("\n").rstrip()

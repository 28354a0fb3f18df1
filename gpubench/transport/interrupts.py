"""Ctrl-C as a request, for code that must first tell the host and hear its answer."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_presses = 0


@contextmanager
def deferred() -> Iterator[Callable[[], bool]]:
    """Yields a test for whether Ctrl-C has been pressed since. A second press raises at once.

    In another thread the test works as long as the main thread is deferring too.
    """
    before = _presses

    def pressed(*_: object) -> None:
        global _presses
        _presses += 1
        if _presses - before > 1:
            raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGINT, pressed) if in_main else None
    try:
        yield lambda: _presses > before
    finally:
        if in_main:
            signal.signal(signal.SIGINT, previous)

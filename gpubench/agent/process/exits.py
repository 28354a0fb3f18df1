"""How a process ended."""

import os
import signal
from contextlib import suppress
from typing import Optional


def describe_exit(returncode: int) -> str:
    """For a `subprocess` return code."""
    if returncode >= 0:
        return f"exited with status {returncode}"
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-returncode).name}"
    return f"was killed by signal {-returncode}"


def signal_of(returncode: Optional[int]) -> Optional[signal.Signals]:
    """A shell reports its child's signal as 128 and the number."""
    numbers = (-returncode, returncode - 128) if returncode else ()
    return next((each for each in signal.Signals if each in numbers and each < 32), None)


def reap() -> dict[int, int]:
    """The return codes of the children that have ended, adopted ones included."""
    exits = {}
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            exits[child[0]] = os.waitstatus_to_exitcode(child[1])
    return exits


def shell_status(returncode: int) -> int:
    """As a shell would report it."""
    return returncode if returncode >= 0 else 128 - returncode

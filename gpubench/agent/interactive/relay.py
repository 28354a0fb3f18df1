"""Joins a pipe from the laptop to the socket of a job, on the machine where the job runs."""

import os
import select
import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from gpubench.contract import frames

# In a folder that only its owner can enter. Both ends go there, as a socket's path must be short.
_SOCKET = "console"


def listening(folder: Path) -> socket.socket:
    os.chdir(folder)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(_SOCKET)
    listener.listen(1)
    return listener


def relay(folder: str) -> NoReturn:
    """The entry point. It ends with the job, even while a dead link blocks its output."""
    os.chdir(folder)
    job = socket.socket(socket.AF_UNIX)
    job.connect(_SOCKET)
    os.write(1, frames.READY)
    for ends in ((0, job.fileno()), (job.fileno(), 1)):
        threading.Thread(target=_copy, args=ends, daemon=True).start()
    hang_up = select.poll()
    hang_up.register(job, select.POLLHUP)
    hang_up.poll()
    os._exit(0)


def _copy(source: int, target: int) -> NoReturn:
    with suppress(OSError):
        while data := os.read(source, 1 << 16):
            frames.write_all(target, data)
    os._exit(0)

"""Bounds the memory that a trace with Python's calls costs the servers that record it.

PyTorch keeps a few bytes of each call, and makes sixty times as much of them when it stops. So a
server's size gives no warning, and the bound is on how long its processes have been busy.
"""

import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpubench.agent.load.traces.trace_folder import TraceWriter
from gpubench.agent.process import memory, process_tree, running

BYTES_A_BUSY_SECOND = 2 << 30  # a scheduler that only polls has been seen to need 1.1 GiB
_MEMORY_TO_FILE = 4  # the trace goes through a temporary file, uncompressed
_UNSEEN_RANKS = 8
_CGROUPS = Path("/sys/fs/cgroup")


class OverBudget(Exception):
    """The recording must end; what it has so far is good."""


class TraceBudget:
    """Counts from its creation."""

    def __init__(self, writers: Sequence[TraceWriter], given_bytes: int = 0) -> None:
        self._bytes = given_bytes or min(map(_room_of, writers), default=0) // 2
        self._unseen = _UNSEEN_RANKS * sum(not writer.pid for writer in writers)
        tops = filter(None, (process_tree.find(writer.pid) for writer in writers if writer.pid))
        pids = (process.pid for process in process_tree.with_descendants(list(tops)))
        self._before = {pid: process_tree.cpu_seconds(pid) for pid in pids}
        self._began = time.monotonic()

    def enforce(self) -> None:
        elapsed_s = time.monotonic() - self._began
        # A process runs Python on one core at a time, whatever its other threads do.
        used = (process_tree.cpu_seconds(pid) - before for pid, before in self._before.items())
        busy_s = sum(max(0, min(each, elapsed_s)) for each in used) + self._unseen * elapsed_s
        if busy_s * BYTES_A_BUSY_SECOND > self._bytes:
            raise OverBudget(
                f"the recording was cut short after {elapsed_s:.1f} s, as writing it may take"
                f" {self._bytes >> 20:,} MiB of the server's memory, so its shares are not those of"
                " the whole load: give a shorter --output-len, --no-stacks or a larger --max-memory"
            )


def _room_of(writer: TraceWriter) -> int:
    room = [memory.of_machine().free_bytes]
    with suppress(OSError):
        room.append(_MEMORY_TO_FILE * shutil.disk_usage(writer.view_of(writer.scratch)).free)
    room += memory.room_in_cgroups(running.read(writer.pid or os.getpid(), "cgroup"), _CGROUPS)
    return max(0, min(room))

"""How a process of the host is named in records."""

from typing import NamedTuple


class ProcessId(NamedTuple):
    """A process id together with its start time, which tells it from a later reuse of that id."""

    pid: int
    parent: int
    started: int

"""Finds a supervisor's processes after it has died, when they are no longer its descendants.

Each of them inherits a number of the supervisor's own, as its soft limit on file locks. Linux does
not enforce that limit, and shows it in /proc. Unlike a variable, a session or a descriptor, it
survives `env -i`, `setproctitle`, `setsid` and the closing of all files, and it reaches a process
in no other way than by inheritance.
"""

import hashlib
import os
import resource
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gpubench.agent.process import process_tree
from gpubench.contract.processes import ProcessId

_RLIMIT_LOCKS = 10


class ProcessMark:
    """That of the job or launch in `folder`. It follows from the path, so no damage can lose it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._receipt = folder / f"marked@{os.uname().nodename}"

    def create(self) -> None:
        """For the supervisor, before it starts any process or thread. Tries the mark on itself."""
        with suppress(OSError, ValueError):  # some sandboxes have no such limit
            before = resource.getrlimit(_RLIMIT_LOCKS)
            self.put_on()
            works = self._is_on(os.getpid())
            resource.setrlimit(_RLIMIT_LOCKS, before)
            if works:
                self._receipt.touch()

    def put_on(self) -> None:
        """Marks this process: for a child, between its fork and its exec."""
        with suppress(OSError, ValueError):
            hard = resource.getrlimit(_RLIMIT_LOCKS)[1]
            resource.setrlimit(_RLIMIT_LOCKS, (self._number, hard))

    @property
    def finds_all(self) -> bool:
        """False if the processes were started without it, or on another machine."""
        return self._receipt.exists()

    def processes(self) -> list[ProcessId]:
        """Those that bear it, with their descendants. Never this process itself."""
        others = (each for each in process_tree.everyone() if each.pid != os.getpid())
        return process_tree.with_descendants(each for each in others if self._is_on(each.pid))

    @cached_property
    def _number(self) -> int:
        digest = hashlib.sha256(os.fsencode(self._folder.resolve())).digest()
        return 1 << 62 | int.from_bytes(digest[:8], "big") >> 2

    def _is_on(self, pid: int) -> bool:
        with suppress(OSError), open(f"/proc/{pid}/limits", "rb") as limits:
            return b" %d " % self._number in limits.read()
        return False

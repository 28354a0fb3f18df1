"""This machine as a host."""

import os

from gpubench.contract.events import Emit
from gpubench.transport.pipe import BOOTSTRAP, Pipe
from gpubench.transport.process import ProcessPipe


class Local:
    connect_s = 0.0

    def open(self, emit: Emit) -> Pipe:
        home = os.path.expanduser("~")
        return ProcessPipe(["/bin/sh", "-c", BOOTSTRAP], cwd=home if os.path.isdir(home) else "/")

    def close(self) -> None:
        """There is no connection."""

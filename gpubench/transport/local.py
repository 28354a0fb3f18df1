"""This machine as a host."""

import os

from gpubench.contract.events import Emit
from gpubench.transport.pipe import Pipe, bootstrap
from gpubench.transport.process import ProcessPipe


class Local:
    connect_s = 0.0

    def open(self, script: str, emit: Emit) -> Pipe:
        home = os.path.expanduser("~")
        return ProcessPipe(bootstrap(script, "/bin/sh"), cwd=home if os.path.isdir(home) else "/")

    def close(self) -> None:
        """There is no connection."""

"""Turns a server's profiler off if the job is killed.

While it records Python's calls, even an idle scheduler fills the host's memory within minutes.
"""

import json
import os
import signal
import sys
from contextlib import suppress

from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.network import probe
from gpubench.agent.process import helpers

_ANSWER_S = 60.0


class ProfilerGuard:
    """A process that waits on a pipe. Once armed, it acts if that closes without a word."""

    def __init__(self, job: Job) -> None:
        command = helpers.agent_command(f"{__name__}:stand_by")
        pid, self._lifeline = helpers.start_tethered(command, helpers.NOWHERE)
        job.spared.add(pid)
        job.held.callback(self.dismiss)
        self._lifeline.recv(1)  # it is ready

    def arm(self, stop_url: str, api_key: str) -> None:
        self._lifeline.sendall(json.dumps([stop_url, api_key]).encode() + b"\n")

    def dismiss(self) -> None:
        with suppress(OSError), self._lifeline:  # it may have been killed, or dismissed already
            self._lifeline.sendall(b"\n")
            self._lifeline.recv(1)  # returns once it has exited


def stand_by() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the agent ends what a killed job leaves
    os.write(0, b"\n")
    if (orders := sys.stdin.readline().strip()) and not sys.stdin.readline():
        stop_url, api_key = json.loads(orders)
        probe.request(stop_url, "{}", _ANSWER_S, api_key)

"""Turns a server's profiler off if the job is killed.

While it records Python's calls, even an idle scheduler fills the host's memory within minutes.
"""

import json
import os
import signal
import sys
from collections.abc import Mapping
from typing import NamedTuple

from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.network import probe
from gpubench.agent.process import helpers

_ANSWER_S = 1800.0  # the engines write the trace before they answer
_NEVER = 1 << 62  # a step


class ProfilerSwitch(NamedTuple):
    start_url: str
    stop_url: str
    api_key: str
    options: Mapping[str, object]  # of the start, for an engine that takes any

    def turn_on(self) -> probe.HttpReply:
        return self._post(self.start_url, self.options)

    def turn_off(self) -> probe.HttpReply:
        stopped = self._post(self.stop_url, {})
        if stopped.ok or not self.options:
            return stopped
        # It has stopped by itself, or has taken no step yet: then its start is called off.
        called_off = self._post(self.start_url, {**self.options, "start_step": _NEVER})
        return called_off if called_off.ok else self._post(self.stop_url, {})

    def _post(self, url: str, fields: Mapping[str, object]) -> probe.HttpReply:
        return probe.request(url, json.dumps(fields), _ANSWER_S, self.api_key)


class ProfilerGuard:
    """A process that waits on a pipe. Once armed, it acts if that closes without a word."""

    def __init__(self, job: Job) -> None:
        command = helpers.agent_command(f"{__name__}:stand_by")
        self._helper = helpers.start_tethered(command, helpers.NOWHERE)
        job.spared.add(self._helper.pid)
        job.held.callback(self.dismiss)
        self._helper.lifeline.recv(1)  # it is ready

    def arm(self, switch: ProfilerSwitch) -> None:
        self._helper.lifeline.sendall(json.dumps(switch).encode() + b"\n")

    def dismiss(self) -> None:
        self._helper.dismiss()


def stand_by() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the agent ends what a killed job leaves
    os.write(0, b"\n")
    if (orders := sys.stdin.readline().strip()) and not sys.stdin.readline():
        ProfilerSwitch(*json.loads(orders)).turn_off()

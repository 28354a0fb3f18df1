"""One laptop, sshd and host of benchmarks/faults.py, and the rounds that are played on them."""

import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from gpubench.contract.frames import SILENCE_S
from tests.rig import power_loss
from tests.rig.project import Project
from tests.rig.stubborn import AGENT, STAND_IN
from tests.rig.waiting import wait_until
from tests.rig.workloads import COMMANDS, Workloads, Wrong

SUPERVISED = ("build", "bench", "launch")
# Each with the commands that it can strike.
FAULTS = {
    "kill the client": COMMANDS,
    "kill the agent": COMMANDS,
    "cut the link": COMMANDS,
    "freeze the link": COMMANDS,
    "kill the supervisor": SUPERVISED,
    "kill all of gpubench": SUPERVISED,
    "kill a detached supervisor": ("bench",),
    "lose power, truncating files": COMMANDS,
    "lose power, zeroing files": COMMANDS,
}
HARMS = {
    "lose power, truncating files": ("emptied", "truncated"),
    "lose power, zeroing files": ("zeroed", "holed"),
}
SUPERVISOR = ":supervise"  # on the command line of a job's and a server's
ROUND_TRIP_S = 0.05
FROZEN_S = SILENCE_S + 2  # until both ends have given up
ENDING_S = 180  # for the command that was struck
SETTLING_S = 45  # for processes that are on their way out


class Round(NamedTuple):
    number: int
    command: str
    fault: str
    moment: float  # from 0, when the command names its host, to 1, when it usually ends
    cold: bool  # it must first log in and install the agent
    replacing: bool  # a launch finds an earlier server
    edit_again: bool  # between the fault and the next command
    unwitnessed: bool  # a detached job's stand-in parent dies too, and only a command can notice


class Outcome(NamedTuple):
    round: Round
    at_work: bool = False  # the command had not ended, and what was to be killed was there
    failed: bool = False  # the command that was struck
    wrong: str = ""


class Lane:
    def __init__(self, project: Project, durations: dict[str, list[float]]) -> None:
        self._project, self._durations = project, durations
        self._link = project.sshd.behind_link(ROUND_TRIP_S)
        self._work = Workloads(project)
        self._work.add_a_messy_test()
        self._damaged: list[Path] = []  # in this round

    def warm_up(self, commands: list[str]) -> None:
        """Also finds out how long `commands` take."""
        self._work.succeed("build")
        for command in commands:
            self._work.edit(command)
            self._undisturbed(command, timed=True)

    def play(self, plan: Round) -> Outcome:
        work, outcome = self._work, Outcome(plan)
        try:
            if plan.command == "launch" and plan.replacing:
                work.succeed(*COMMANDS["launch"])
            self._damaged = []
            if plan.fault == "kill a detached supervisor":
                outcome = Outcome(plan, self._strike_detached(plan))
            else:
                client = self._until_moment(plan)
                at_work = self._strike(client, plan)
                outcome = Outcome(plan, at_work, self._ending(client, plan.command))
            if plan.fault in HARMS:
                chance = random.Random(plan.moment)
                self._damaged = power_loss.damage_some(self._project, HARMS[plan.fault], chance)
                power_loss.settle(work, self._damaged)
            if plan.edit_again:
                work.edit(plan.command)
            self._undisturbed(plan.command, timed=plan.edit_again)
            self._audit(plan.command)
        except (AssertionError, pytest.fail.Exception, subprocess.TimeoutExpired) as error:
            story = [f"{plan}, in {self._project.folder}: {error}", *map(str, self._damaged)]
            print("\n  damaged: ".join(story), file=sys.stderr, flush=True)
            return outcome._replace(wrong=getattr(error, "kind", "failed command"))
        return outcome

    def _until_moment(self, plan: Round) -> subprocess.Popen:
        """A command that ends before its moment is run again, now that its duration is known."""
        durations = self._durations[plan.command]
        expected_s = statistics.median(durations[-3:])
        for attempts_left in (2, 1, 0):
            if plan.cold:
                self._project.disconnect()
                shutil.rmtree(self._project.home / ".cache/gpubench", ignore_errors=True)
            self._work.edit(plan.command)
            client, started = self._start(plan.command), time.monotonic()
            with suppress(subprocess.TimeoutExpired):
                client.wait(plan.moment * expected_s)
            if client.returncode is None or not attempts_left:
                break
            durations.append(expected_s := time.monotonic() - started)
            if (result := self._project.finish(client, None)).returncode:
                raise Wrong("failed command", result.output)
        return client

    def _start(self, command: str) -> subprocess.Popen:
        """Returns when it names its host: until then it has only been loading."""
        client = self._project.start(*COMMANDS[command], "--json")
        while client.stderr.buffer.raw.read(1) not in (b"\n", b""):
            pass
        return client

    def _strike(self, client: subprocess.Popen, plan: Round) -> bool:
        def at_work() -> bool:
            return client.poll() is None

        match plan.fault:
            case "kill the agent":
                return self._kill(at_work, AGENT)
            case "kill the supervisor":
                return self._kill(at_work, SUPERVISOR)
            case "kill all of gpubench":  # but not its programs
                return self._kill(at_work, STAND_IN, AGENT, SUPERVISOR)
        struck = at_work()
        if plan.fault == "kill the client":
            client.kill()
        elif plan.fault == "cut the link":
            self._link.cut()
        elif plan.fault == "freeze the link":
            self._link.freeze()
            time.sleep(FROZEN_S)
            self._link.thaw()
        else:
            self._link.cut()
            while processes := self._project.processes():
                _kill_each(list(processes))
        return struck

    def _strike_detached(self, plan: Round) -> bool:
        self._work.edit("bench")
        run = self._work.succeed(*COMMANDS["bench"], "--detach")["run"]
        running = self._project.dir / f".gpubench/jobs/{run}/running"
        journal = running.with_name("journal.jsonl")
        wait_until(lambda: journal.stat().st_size, "the job to begin")
        time.sleep(plan.moment * min(self._durations["bench"]) / 3)
        return self._kill(running.exists, *([STAND_IN] if plan.unwitnessed else []), SUPERVISOR)

    def _kill(self, at_work: Callable[[], bool], *roles: str) -> bool:
        """In this order, as soon as there is a process in the last."""
        while at_work():
            processes = self._project.processes().items()
            found = [[pid for pid, words in processes if role in words] for role in roles]
            if found[-1]:
                struck = at_work()
                _kill_each([pid for pids in found for pid in pids])
                return struck
            time.sleep(0.02)
        return False

    def _ending(self, client: subprocess.Popen, command: str) -> bool:
        """Whether it failed. It may, but not by hanging, by a bug, or by claiming success."""
        result = self._project.finish(client, None, ENDING_S)
        if "internal error" in result.output:
            raise Wrong("failed command", result.output)
        if result.returncode == 0:
            self._work.check(command, json.loads(result.stdout))
        return result.returncode != 0

    def _undisturbed(self, command: str, timed: bool) -> None:
        client, started = self._start(command), time.monotonic()
        result = self._project.finish(client, None, 2 * ENDING_S)
        if result.returncode:
            raise Wrong("failed command", result.output)
        if timed:
            self._durations[command].append(time.monotonic() - started)
        self._work.check(command, json.loads(result.stdout))
        if command == "launch":
            self._work.succeed("stop", "app")

    def _audit(self, command: str) -> None:
        work, deadline = self._work, time.monotonic() + SETTLING_S
        while time.monotonic() < deadline:
            with suppress(Wrong):
                work.check_processes()
                break
            time.sleep(0.2)
        else:
            work.check_processes()
        work.check_locks()
        work.check_foreign_files()
        if command == "bench":
            work.succeed("pull")  # the run that was cut short
            work.check_runs()


def _kill_each(pids: list[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

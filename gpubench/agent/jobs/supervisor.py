"""The process that runs one job: it holds the job's locks, ends its processes, records its exit."""

import itertools
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, Optional

from gpubench.agent import entry_points
from gpubench.agent.environment import environment
from gpubench.agent.jobs.folder import JobFolder
from gpubench.agent.jobs.journal import Journal
from gpubench.agent.jobs.runners import RUNNERS
from gpubench.agent.process import process_tree
from gpubench.agent.process.helpers import Child, agent_command
from gpubench.agent.process.programs import RunningProgram
from gpubench.agent.process.termination import end_descendants
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract import codec
from gpubench.contract.errors import Error, Interrupted, Problem, problem_of
from gpubench.contract.events import Note
from gpubench.contract.journal import Finished
from gpubench.storage import durable, removal

_STOP_POLL_S = 0.2
_POLLS_A_BEAT = 5
_LAST_WILL = "gpubench.agent.jobs.recovery:after_supervisor"


class Job:
    """What a runner may use. Like Ctrl-C, a stop raises in the runner wherever it is."""

    def __init__(self, folder: JobFolder) -> None:
        self.folder = folder
        self.spec = folder.spec()
        self.site = self.spec.site
        self.emit = Journal(folder.journal).append
        self.sleep = time.sleep
        # Released after the job's last process has ended.
        self.held = ExitStack()
        # Children that are meant to outlive the job.
        self.spared: set[int] = set()
        self._stand_ins: set[int] = set()
        self._stop: Optional[Error] = None
        self._stoppable, self._seeing_through = True, False
        self._spawning = threading.RLock()

    @cached_property
    def env(self) -> dict[str, str]:
        return environment(self.site)

    def spawn(self, command: Sequence[str], **options: Any) -> Child:
        """`Popen` for a tool, from any thread; refuses once the job is being stopped."""
        with self._spawning:
            self.heed_stop()
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                preexec_fn=self.folder.mark.put_on,
                **options,
            )

    @contextmanager
    def program(self, command: Sequence[str], **options: Any) -> Iterator[RunningProgram]:
        """As `spawn`, for a user's program."""
        with self._spawning:
            self.heed_stop()
            last_will = agent_command(_LAST_WILL, str(self.folder.path))
            program = RunningProgram(command, self.folder.mark, last_will, **options)
            self._stand_ins.add(program.stand_in)
        try:
            with program:
                yield program
        finally:
            self._stand_ins.discard(program.stand_in)

    def end_processes(self) -> None:
        for process in end_descendants(self.spared, but=self._stand_ins):
            self.emit(Note(f"process {process.pid} outlived SIGKILL", warning=True))

    def stop(self, reason: Error) -> None:
        """From any thread: ends the job's processes, then raises `reason` in the runner. Once."""
        with self._spawning:
            if self._stop:
                return
            self._stop = reason
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)

    def heed_stop(self) -> None:
        """A stop raises only once, so a runner that catches errors calls this afterwards."""
        if self._stop:
            raise self._stop

    def see_through(self) -> None:
        """For what must not be left half done: a stop no longer raises, nor hides its failure."""
        self._stoppable, self._seeing_through = False, True

    def run(self) -> Optional[Problem]:
        signal.signal(signal.SIGUSR1, self._unwind)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._signalled)
        try:
            try:
                threading.Thread(target=self._watch, daemon=True).start()
                for tree in self.spec.trees:
                    self.held.enter_context(Snapshot(self.site.state, tree).pin(self))
                runner = entry_points.named(RUNNERS[self.spec.kind])
                runner(self, codec.decode(entry_points.signature(runner)[0], self.spec.plan))
            finally:
                self._stoppable = False
        except Exception as error:
            problem = problem_of(error if self._seeing_through else self._stop or error)
            return problem.on_host(self.site.name) if isinstance(error, OSError) else problem
        return None

    def finish(self, problem: Optional[Problem]) -> NoReturn:
        self._spawning.acquire()  # a thread that is still at work must start nothing more
        self.end_processes()
        with suppress(OSError):
            self.held.close()
        removal.discard(self.folder.bin)
        if self.spec.detached:  # nobody may have a copy for a long time
            with suppress(OSError):
                durable.flush_tree(self.folder.path)
        self.emit(Finished(time.time(), problem, self.folder.left_files))
        if self.spec.detached:
            durable.flush(self.folder.journal)
        self.folder.running.unlink(missing_ok=True)
        os._exit(0)

    def _signalled(self, number: int, _: object) -> None:
        self.stop(Interrupted(f"the job was stopped by {signal.Signals(number).name}"))

    def _unwind(self, *_: object) -> None:
        if self._stop and self._stoppable:
            self._stoppable = False
            self.end_processes()
            raise self._stop

    def _watch(self) -> None:
        """An attached job's standard input is a pipe from the agent, which is only ever closed."""
        lifeline = [] if self.spec.detached else [0]
        for poll in itertools.count(1):
            if select.select(lifeline, [], [], _STOP_POLL_S)[0] or self.folder.stop.exists():
                break
            if not poll % _POLLS_A_BEAT:
                with suppress(OSError):
                    os.utime(self.folder.lock)
        self.stop(Interrupted("interrupted; nothing of the job is left running"))


def supervise(path: str) -> NoReturn:
    """The entry point. Whoever starts it passes on the job's lock as an open descriptor."""
    process_tree.become_subreaper()
    folder = JobFolder(Path(path))
    with suppress(OSError):  # the job will say that the disk is full
        folder.running.touch()
        folder.mark.create()
    job = Job(folder)
    job.finish(job.run())

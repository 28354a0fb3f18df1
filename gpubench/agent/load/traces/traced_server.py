"""A server whose profiler is used. In a group, another member may take the requests."""

import os
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Optional

from gpubench.agent.gpus.hostlocks import HostLocks
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.load import measured
from gpubench.agent.load.traces import trace_folder, traced_sources
from gpubench.agent.load.traces.profiler_guard import ProfilerGuard, ProfilerSwitch
from gpubench.agent.load.traces.trace_folder import TraceWriter
from gpubench.agent.network.endpoints import Endpoints
from gpubench.agent.process import running
from gpubench.agent.servers import software
from gpubench.contract.engines import ENGINES, Engine, ProfilerEndpoints, engine_named
from gpubench.contract.errors import BadInput, Failed, Refused
from gpubench.contract.events import Note, Progress
from gpubench.contract.load import Workload
from gpubench.contract.load_plans import LocatedServer, ProfilePlan
from gpubench.contract.site import host_and_port, host_path
from gpubench.contract.traces import SOURCES
from gpubench.storage import locks
from gpubench.storage.copying import link_or_copy

_APPEAR_S = 15.0
_SETTLE_S = 2.0
_SPARE_STEPS = 1000

_Files = dict[Path, tuple[int, int]]


class TracedServer:
    def __init__(self, job: Job, plan: ProfilePlan, pulled: Path) -> None:
        server = plan.server
        self._job, self._pulled = job, pulled
        _await_turn(job, server.url)
        self._client = measured.client_for(job, server.url, server.ours, server.live)
        self._profiler, self.writer = profiler_of(server), TraceWriter.at(server.url)
        self.member = server.ours.name.partition("/")[2] if server.ours else ""
        _refuse_if_fatal(job, self._profiler, self.writer)
        folder = _given_folder(plan, self.writer)
        if folder is None or not self._profiler.folder_argument:
            own = job.folder.path / "traces" / self.member if self.member else pulled
            own.mkdir(parents=True, exist_ok=True)
            given = folder and folder / self.member
            folder = job.held.enter_context(trace_folder.for_server(self.writer, given, own))
            if self.writer.uid is None:
                text = "the server is not seen from here, and dies if it cannot write its trace"
                job.emit(Note(f"{text}: {folder} was checked only on this host", warning=True))
        self._folder, self.seen_at = folder, self.writer.view_of(folder)
        told = not self._profiler.folder_argument
        self.may_have_stacks = plan.workload.stacks or not told
        self._switch = ProfilerSwitch(
            self._client.url + self._profiler.start,
            self._client.url + self._profiler.stop,
            self._client.api_key,
            _start_options(folder, plan.workload) if told else {},
        )
        self._before: _Files = {}
        self._may_be_on = False
        self._guard = ProfilerGuard(job)

    def start(self) -> None:
        self._before, self._may_be_on = _traces_in(self.seen_at), True
        self._guard.arm(self._switch)  # first: a busy server takes long to answer
        started = self._switch.turn_on()
        if not started.ok:
            self._may_be_on = not started.status  # if refused, one that runs is someone else's
            raise Failed(
                f"{self.member or 'the server'} did not start its profiler: {started.describe()}",
                where=self._switch.start_url,
                evidence=self._client.quote(started.body) if started.status else "",
                fix="see its log; another profile may be running, or profiling not configured",
            )

    def stop(self) -> None:
        if self._may_be_on:
            self._job.emit(Progress("the server is writing the trace"))
            if not (stopped := self._switch.turn_off()).ok:
                answer = f"{self._profiler.stop} gave {stopped.describe()}"
                whose = f"{self.member}'s" if self.member else "the"
                self._job.emit(Note(f"{whose} profiler may still be on: {answer}", warning=True))
        self._guard.dismiss()

    def collect(self) -> bool:
        """Whether it wrote a trace."""
        job, traces = self._job, []
        for path in _await_traces(job, self.seen_at, self._before):
            name = "-".join(filter(None, [self.member, *path.relative_to(self.seen_at).parts]))
            traces.append(path if self._folder == self._pulled else self._pulled / name)
            if self._folder != self._pulled:
                link_or_copy(path, traces[-1])
        job.emit(Progress("copying the source files that the trace names"))
        on_its_path = software.of_stranger(Endpoints(self._client.url, Engine())).folders
        traced_sources.copy(traces, on_its_path, self.writer.view_of, job.folder.out / SOURCES)
        return bool(traces)


def profiler_of(server: LocatedServer) -> ProfilerEndpoints:
    if profiler := engine_named(server.engine).profiler:
        return profiler
    able = " or ".join(f"`engine: {name}`" for name, engine in ENGINES.items() if engine.profiler)
    raise BadInput(
        f"{server.engine} has no profiler" if server.engine else "this server's engine is unknown",
        where=server.url,
        fix=f"traces need {able}, in its recipe or in the host's service",
    )


def _await_turn(job: Job, url: str) -> None:
    """SGLang accepts a second start until its next step, and forgets the first one's folder."""
    host_locks, name = HostLocks(job.env), f"profiler-{host_and_port(url)[1]}"
    if (lock := host_locks.take(name)) is None:
        holder = locks.holder(host_locks.path(name))
        job.emit(Note(f"waiting for {holder}, which has the server's profiler"))
    while lock is None:
        job.sleep(0.2)
        lock = host_locks.take(name)
    job.held.enter_context(lock).sign(job.spec.title)


def _refuse_if_fatal(job: Job, profiler: ProfilerEndpoints, writer: TraceWriter) -> None:
    variables = running.variables(writer.pid) if writer.pid else {}
    if profiler.fatal_variable and not variables:
        text = f"if it runs with {profiler.fatal_variable}, it dies of this profile"
        job.emit(Note(f"the server's environment cannot be read; {text}", warning=True))
    if variables.get(profiler.fatal_variable, "").lower() in ("1", "true", "yes", "y"):
        what = f"the server runs with {profiler.fatal_variable}, and would die of this profile"
        raise Refused(what, fix="start it without that variable")


def _given_folder(plan: ProfilePlan, writer: TraceWriter) -> Optional[Path]:
    if plan.from_its_cwd and writer.pid:
        return Path(running.link(writer.pid, "cwd"), os.path.expanduser(plan.folder))
    return host_path(plan.folder) if plan.folder else None


def _start_options(folder: Path, workload: Workload) -> dict[str, object]:
    """SGLang's."""
    return {
        "output_dir": str(folder),
        "activities": ["CPU", "GPU"],
        "with_stack": workload.stacks,
        "record_shapes": True,
        # Its next step. Only a start that names one is refused while another profile runs.
        "start_step": 1,
        # It stops by itself after these, should this job and its guard be killed.
        "num_steps": _SPARE_STEPS + workload.output_len * workload.concurrency[0],
    }


def _await_traces(job: Job, folder: Path, before: _Files) -> _Files:
    """Each rank writes its own file, so they are whole once none has changed for a while."""
    seen: _Files = {}
    changed = time.monotonic()
    while time.monotonic() - changed < (_SETTLE_S if seen else _APPEAR_S):
        job.sleep(0.2)
        new = {path: mark for path, mark in _traces_in(folder).items() if before.get(path) != mark}
        if new != seen:
            seen, changed = new, time.monotonic()
    return seen


def _traces_in(folder: Path) -> _Files:
    found = {}
    for path in (*folder.rglob("*.trace.json"), *folder.rglob("*.trace.json.gz")):
        with suppress(FileNotFoundError):
            status = path.lstat()
            if stat.S_ISREG(status.st_mode):  # others may write to the folder
                found[path] = (status.st_size, status.st_mtime_ns)
    return found

"""A server whose profiler is used. In a group, another member may take the requests."""

import json
import os
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Optional

from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.load import runner, trace_folder, traced_sources
from gpubench.agent.load.profiler_guard import ProfilerGuard
from gpubench.agent.load.trace_folder import TraceWriter
from gpubench.agent.network import probe
from gpubench.agent.network.endpoints import Endpoints
from gpubench.agent.process import running
from gpubench.agent.servers import software
from gpubench.agent.tree.contents import link_or_copy
from gpubench.contract.engines import ENGINES, Engine, ProfilerEndpoints, engine_named
from gpubench.contract.errors import BadInput, Failed, Refused
from gpubench.contract.events import Note, Progress
from gpubench.contract.load import Workload
from gpubench.contract.load_plans import LocatedServer, ProfilePlan
from gpubench.contract.site import host_path
from gpubench.contract.traces import SOURCES

_ANSWER_S = 1800.0  # the engines write the trace before they answer
_APPEAR_S = 15.0
_SETTLE_S = 2.0
_SPARE_STEPS = 1000
_NEVER = 1 << 62  # a step

_Files = dict[Path, tuple[int, int]]


class TracedServer:
    def __init__(self, job: Job, plan: ProfilePlan, pulled: Path) -> None:
        server = plan.server
        self._job, self._pulled = job, pulled
        self._client = runner.client_for(job, server.url, server.ours, server.live)
        self._profiler, self._writer = profiler_of(server), TraceWriter.at(server.url)
        self.member = server.ours.name.partition("/")[2] if server.ours else ""
        _refuse_if_fatal(self._profiler, self._writer)
        folder = _given_folder(plan, self._writer)
        if folder is None or not self._profiler.folder_argument:
            own = job.folder.path / "traces" / self.member if self.member else pulled
            own.mkdir(parents=True, exist_ok=True)
            given = folder and folder / self.member
            folder = job.held.enter_context(trace_folder.for_server(self._writer, given, own))
        self._folder, self.seen_at = folder, self._writer.view_of(folder)
        told = not self._profiler.folder_argument
        self._options = _start_options(folder, plan.workload) if told else {}
        self._before: _Files = {}
        self._may_be_on = False
        self._guard = ProfilerGuard(job)

    def start(self) -> None:
        self._before, self._may_be_on = _traces_in(self.seen_at), True
        started = self._post(self._profiler.start, self._options)
        if not started.ok:
            self._may_be_on = not started.status  # if refused, one that runs is someone else's
            raise Failed(
                f"{self.member or 'the server'} did not start its profiler: {started.describe()}",
                where=self._client.url + self._profiler.start,
                evidence=self._client.quote(started.body) if started.status else "",
                fix="see its log; another profile may be running, or profiling not configured",
            )
        self._guard.arm(self._client.url + self._profiler.stop, self._client.api_key)

    def stop(self) -> None:
        if self._may_be_on:
            self._job.emit(Progress("the server is writing the trace"))
            if not (stopped := self._turn_off()).ok:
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
        traced_sources.copy(traces, on_its_path, self._writer.view_of, job.folder.out / SOURCES)
        return bool(traces)

    def _turn_off(self) -> probe.HttpReply:
        stopped = self._post(self._profiler.stop, {})
        if stopped.ok or not self._options:
            return stopped
        # It has stopped by itself, or has taken no step yet: then its start is called off.
        called_off = self._post(self._profiler.start, {**self._options, "start_step": _NEVER})
        return called_off if called_off.ok else self._post(self._profiler.stop, {})

    def _post(self, path: str, fields: dict[str, object]) -> probe.HttpReply:
        client = self._client
        return probe.request(client.url + path, json.dumps(fields), _ANSWER_S, client.api_key)


def profiler_of(server: LocatedServer) -> ProfilerEndpoints:
    if profiler := engine_named(server.engine).profiler:
        return profiler
    able = " or ".join(f"`engine: {name}`" for name, engine in ENGINES.items() if engine.profiler)
    raise BadInput(
        f"{server.engine} has no profiler" if server.engine else "this server's engine is unknown",
        where=server.url,
        fix=f"traces need {able}, in its recipe or in the host's service",
    )


def _refuse_if_fatal(profiler: ProfilerEndpoints, writer: TraceWriter) -> None:
    value = running.variables(writer.pid).get(profiler.fatal_variable, "") if writer.pid else ""
    if value.lower() in ("1", "true", "yes", "y"):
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

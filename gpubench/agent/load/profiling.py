"""The job behind `gpubench profile SERVER`: a torch profiler trace of a short load."""

import json
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Optional

from gpubench.agent.context import Context
from gpubench.agent.jobs.folder import JobFolder
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.load import runner, trace_folder, traced_sources
from gpubench.agent.load.driver import Driver
from gpubench.agent.load.exchange import Client
from gpubench.agent.load.trace_folder import TraceWriter
from gpubench.agent.network import probe
from gpubench.agent.network.endpoints import Endpoints
from gpubench.agent.process import running
from gpubench.agent.servers import software
from gpubench.agent.servers.status import state
from gpubench.agent.tree.contents import link_or_copy
from gpubench.contract.engines import ENGINES, Engine, ProfilerEndpoints, engine_named
from gpubench.contract.errors import BadInput, Failed, Refused
from gpubench.contract.events import Note, Progress
from gpubench.contract.jobs import JobRef
from gpubench.contract.load import TrialEnded, Workload
from gpubench.contract.load_plans import LocatedServer, ProfilePlan
from gpubench.contract.site import host_path
from gpubench.contract.traces import SOURCES

_ANSWER_S = 1800.0  # the engines write the trace before they answer
_APPEAR_S = 15.0
_SETTLE_S = 2.0
_SPARE_STEPS = 1000
_NEVER = 1 << 62  # a step

_Files = dict[Path, tuple[int, int]]


def check(context: Context, plan: ProfilePlan) -> ProfilePlan:
    """Finds the folder of an engine that is told it at launch."""
    argument = _profiler(plan.server).folder_argument
    if plan.folder or not argument:
        return plan
    if plan.server.ours:
        recipe = state.folder_of(plan.server.ours).launch().plan.recipe
        if alone := recipe.argument(f"{argument}.torch-profiler-dir"):
            return plan._replace(folder=alone.text, from_its_cwd=True)
        given = recipe.argument(argument)
        with suppress(LookupError, TypeError, ValueError):
            config = json.loads(given.text if given else "")
            return plan._replace(folder=str(config["torch_profiler_dir"]), from_its_cwd=True)
    example = '{"profiler": "torch", "torch_profiler_dir": "/tmp/traces"}'
    raise BadInput(
        f"{plan.server.engine} writes traces only to a folder that it was started with",
        fix=f"start it with {argument} '{example}'; if it was, give --trace-dir",
    )


def profile(job: Job, plan: ProfilePlan) -> None:
    client, level = runner.approach(job, plan.server), plan.workload.concurrency[0]
    profiler, writer = _profiler(plan.server), TraceWriter.at(plan.server.url)
    _refuse_if_fatal(profiler, writer)
    pulled = job.folder.out / "traces"
    pulled.mkdir(parents=True)
    folder = _given_folder(plan, writer)
    if folder is None or not profiler.folder_argument:
        folder = job.held.enter_context(trace_folder.for_server(writer, folder, pulled))
    if plan.server.live:
        job.emit(Note("the service answers nobody while it writes the trace", warning=True))
    driver, seen_at = Driver(client, plan.workload, (), job.emit), writer.view_of(folder)
    driver.warm_up(level)
    before = _traces_in(seen_at)
    options = {} if profiler.folder_argument else _start_options(folder, plan.workload)
    with _recording(job, client, profiler, options):
        driver.measure_once(level, "recording")
    for path in _await_traces(job, seen_at, before):
        if folder != pulled:
            link_or_copy(path, pulled / "-".join(path.relative_to(seen_at).parts))
    job.emit(Progress("copying the source files that the trace names"))
    on_its_path = software.of_stranger(Endpoints(client.url, Engine())).folders
    traced_sources.copy(pulled.iterdir(), on_its_path, writer.view_of, job.folder.out / SOURCES)
    job.emit(TrialEnded())


def discard(context: Context, ref: JobRef) -> None:
    """Once the laptop has them: traces are too large to keep among the host's latest jobs."""
    shutil.rmtree(JobFolder.of(ref.site, ref.job).path, ignore_errors=True)


def _profiler(server: LocatedServer) -> ProfilerEndpoints:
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
        # It stops by itself after these, should this job be killed.
        "num_steps": _SPARE_STEPS + workload.output_len * workload.concurrency[0],
    }


@contextmanager
def _recording(
    job: Job, client: Client, profiler: ProfilerEndpoints, options: dict[str, object]
) -> Iterator[None]:
    """A profiler that is left on fills the server's memory, so every way out turns it off."""

    def post(path: str, fields: dict[str, object]) -> probe.HttpReply:
        return probe.request(client.url + path, json.dumps(fields), _ANSWER_S, client.api_key)

    def turn_off() -> probe.HttpReply:
        stopped = post(profiler.stop, {})
        if stopped.ok or not options:
            return stopped
        # It has stopped by itself, or has taken no step yet: then its start is called off.
        called_off = post(profiler.start, {**options, "start_step": _NEVER})
        return called_off if called_off.ok else post(profiler.stop, {})

    refused = False
    try:
        started = post(profiler.start, options)
        if not started.ok:
            refused = bool(started.status)  # then a profile that is running is someone else's
            raise Failed(
                f"the server did not start its profiler: {started.describe()}",
                where=client.url + profiler.start,
                evidence=client.quote(started.body) if refused else "",
                fix="see its log; another profile may be running, or profiling not configured",
            )
        yield
    finally:
        job.see_through()
        if not refused:
            job.emit(Progress("the server is writing the trace"))
            if not (stopped := turn_off()).ok:
                text = f"the profiler may still be on: {profiler.stop} gave {stopped.describe()}"
                job.emit(Note(text, warning=True))


def _await_traces(job: Job, folder: Path, before: _Files) -> _Files:
    """Each rank writes its own file, so they are whole once none has changed for a while."""
    seen: _Files = {}
    changed = time.monotonic()
    while time.monotonic() - changed < (_SETTLE_S if seen else _APPEAR_S):
        job.sleep(0.2)
        new = {path: mark for path, mark in _traces_in(folder).items() if before.get(path) != mark}
        if new != seen:
            seen, changed = new, time.monotonic()
    if not seen:
        raise Failed(
            "the server wrote no trace",
            where=str(folder),
            fix="give --trace-dir a folder that it can write and you can read, under the same path",
        )
    return seen


def _traces_in(folder: Path) -> _Files:
    found = {}
    for path in (*folder.rglob("*.trace.json"), *folder.rglob("*.trace.json.gz")):
        with suppress(FileNotFoundError):
            status = path.lstat()
            if stat.S_ISREG(status.st_mode):  # others may write to the folder
                found[path] = (status.st_size, status.st_mtime_ns)
    return found

"""The job behind `gpubench profile SERVER`: a torch profiler trace of a short load."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Optional

from gpubench.agent.context import Context
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.load import locating, measured
from gpubench.agent.load.driver import Driver
from gpubench.agent.load.traces.trace_memory import OverBudget, TraceBudget
from gpubench.agent.load.traces.traced_server import TracedServer, profiler_of
from gpubench.agent.servers.status import state
from gpubench.contract.errors import BadInput, Failed, Problem
from gpubench.contract.events import Note
from gpubench.contract.load import TrialEnded
from gpubench.contract.load_plans import ProfilePlan, ServerQuery


def check(context: Context, plan: ProfilePlan) -> ProfilePlan:
    """Of a group, finds the front that takes the requests, and the members that are traced."""
    ours = plan.server.ours
    named = state.folder_of(ours) if ours else None
    if not (ours and named and (named.group or named.members)):
        return _with_folder(plan)
    front = locating.locate(
        context, ServerQuery(ours.site, (named.group or named).name, plan.force)
    )
    able = [each for each in named.parts if each.launch().plan.recipe.traits.profiler]
    queries = (ServerQuery(ours.site, each.name, force=True) for each in able or [named])
    members = (plan._replace(server=locating.locate(context, query)) for query in queries)
    return plan._replace(server=front, members=tuple(map(_with_folder, members)))


def _with_folder(plan: ProfilePlan) -> ProfilePlan:
    """Finds the folder of an engine that is told it at launch."""
    argument = profiler_of(plan.server).folder_argument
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
    client, level = measured.approach(job, plan.server), plan.workload.concurrency[0]
    pulled = job.folder.out / "traces"
    pulled.mkdir(parents=True)
    traced = [TracedServer(job, each, pulled) for each in plan.members or (plan,)]
    if plan.server.live:
        job.emit(Note("the service answers nobody while it writes the trace", warning=True))
    driver = Driver(client, plan.workload, (), job.emit)
    driver.warm_up(level)
    budget = TraceBudget([each.writer for each in traced if each.may_have_stacks], plan.max_memory)
    ending = client.ending

    def look() -> Optional[Problem]:
        budget.enforce()
        return ending()

    client.ending = look  # which the load asks twice a second
    try:
        for each in traced:
            each.start()
        driver.measure_once(level, "recording")
    except OverBudget as reason:
        job.emit(Note(str(reason), warning=True))
    finally:
        # A profiler that is on fills its server's memory, even at rest, and a stop takes long.
        job.see_through()
        with ThreadPoolExecutor(len(traced)) as pool:
            list(pool.map(TracedServer.stop, traced))
    if len(silent := [each for each in traced if not each.collect()]) == len(traced):
        raise Failed(
            "the server wrote no trace",
            where=str(silent[0].seen_at),
            fix="give --trace-dir a folder that it can write and you can read, under the same path",
        )
    for each in silent:
        job.emit(Note(f"{each.member} wrote no trace; it may have had no request", warning=True))
    job.emit(TrialEnded())

"""The job behind `gpubench load`, and how any job finds the server that it is to measure."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Optional

from gpubench.agent import secrets
from gpubench.agent.context import Context
from gpubench.agent.gpus import service, smi
from gpubench.agent.hostfiles import patches
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.load import sent_before, users_check
from gpubench.agent.load.driver import Driver, Observers
from gpubench.agent.load.examiner import SessionExaminer
from gpubench.agent.load.exchange import Client
from gpubench.agent.network import ports
from gpubench.agent.network.endpoints import Endpoints
from gpubench.agent.servers import software
from gpubench.agent.servers.status import queries, state
from gpubench.contract.engines import engine_named
from gpubench.contract.errors import Error, Failed, Problem, Refused
from gpubench.contract.events import Note
from gpubench.contract.gpus import Survey
from gpubench.contract.jobs import API_KEY
from gpubench.contract.load import TrialBegan, TrialEnded, TrialServing, Whereabouts, Workload
from gpubench.contract.load_plans import LoadPlan, LocatedServer, ServerQuery
from gpubench.contract.patches import Patched
from gpubench.contract.recipe import SERVICE
from gpubench.contract.servers import ServerRef
from gpubench.contract.site import host_and_port


def locate(context: Context, wanted: ServerQuery) -> LocatedServer:
    """Sends the server nothing. The service is refused under any name, unless forced."""
    site = wanted.site
    if "://" in wanted.server:
        found = LocatedServer(wanted.server)
    else:
        ref = ServerRef(site, wanted.server)
        address = queries.address(context, ref)
        if address.state == "starting":  # whatever answers on its port may not be this server
            fix = "wait until `gpubench ps` says that it is"
            raise Failed(f"{wanted.server} is not ready yet", where=site.name, fix=fix)
        ours = (
            None if wanted.server == SERVICE else ref._replace(launch=state.folder_of(ref).number)
        )
        found = LocatedServer(address.url, address.engine, ours, allocation=address.allocation)
    if not site.service or not _same_server(found.url, site.service.url):
        return found
    if not wanted.force:
        raise Refused(
            f"{wanted.server} is the host's live service, and a load would slow its users",
            where=site.service.url,
            fix="add --force if it can bear that",
        )
    return found._replace(live=True, engine=found.engine or site.service.engine)


def load(job: Job, plan: LoadPlan) -> None:
    try_check(job, plan.workload)
    client = approach(job, plan.server)
    ours = plan.server.ours
    observers = observers_of(job, client, plan.server, plan.workload, job.folder.out)
    known = sent_before.note(client.url, plan.workload, plan.prompts)
    observers = observers._replace(sent_before=known)
    try:
        Driver(client, plan.workload, plan.prompts, job.emit, observers).measure()
    except Failed:
        if ours and (crash := cause_of_death(job, ours)):
            raise crash from None
        raise
    if ours and (problem := ending_of(job, ours)):  # its successor may have answered since
        raise problem.error()
    if ours:
        warn_if_unpatched(job, ours)
    job.emit(TrialEnded())


def warn_if_unpatched(job: Job, ours: ServerRef) -> None:
    """After a measurement: a server may start its workers only for the first request."""
    patches = state.server_in(state.folder_of(ours)).patches
    for name in sorted({patch.held_for for patch in patches if patch.state == "bypassed"}):
        job.emit(Note(f"a Python process of {name} ran without its patches", warning=True))


def try_check(job: Job, workload: Workload) -> None:
    """So that a check which cannot run costs no load, and no launch."""
    if workload.check:
        users_check.run(job, workload.check, workload.timeout_s, ())


def observers_of(
    job: Job, client: Client, server: LocatedServer, workload: Workload, folder: Path
) -> Observers:
    """Failed transcripts go below `folder`."""
    engines = [(client.url, server.engine, client.api_key)]
    if (ours := server.ours) and (members := queries.members_of(job, ours)):  # a router has none
        engines = [(m.url, m.engine, key_for(job, ours._replace(name=m.name))) for m in members]
    named = [Endpoints(url, engine_named(name), key) for url, name, key in engines if name]
    check = workload.check and partial(users_check.run, job, workload.check, workload.timeout_s)
    return Observers(named, SessionExaminer(client, job.folder.path, folder, check))


def approach(job: Job, server: LocatedServer) -> Client:
    """Begins the one trial of a server that is already running."""
    describe_host(job)
    job.emit(TrialBegan(""))
    service.watch(job)
    client = client_for(job, server.url, server.ours, server.live)
    if server.ours:
        ours = state.server_in(state.folder_of(server.ours))
        versions, patched = ours.versions, ours.patches
    else:
        found = software.of_stranger(
            Endpoints(client.url, engine_named(server.engine), client.api_key)
        )
        versions = found.versions
        patched = software.patches_in(found if found.folders else None, patches.in_place(job.emit))
    if patched:
        job.emit(Patched(patched))
    job.emit(TrialServing(server.url, server.engine, None, script_of(server.ours), versions))
    if server.live:
        job.emit(Note("this is the live service: its other requests affect the figures", True))
    return client


def client_for(job: Job, url: str, ours: Optional[ServerRef], live: bool = False) -> Client:
    known = secrets.read(state.folder_of(ours).secrets) if ours else {}
    key = key_for(job, ours) or (service.api_key(job) if live else "")
    client = Client(url, key, known.values())
    if ours:
        client.ending = partial(ending_of, job, ours)
    return client


def key_for(job: Job, ours: Optional[ServerRef]) -> str:
    given = secrets.read(job.folder.secrets).get(API_KEY, "")
    return given or (queries.api_key(ours) if ours else "")


def describe_host(job: Job) -> None:
    found = Survey()
    with suppress(Error):  # the server may be on another machine altogether
        found = smi.survey(job.env)
    job.heed_stop()
    job.emit(Whereabouts(os.uname().nodename, found.driver, found.gpus))


def script_of(ours: Optional[ServerRef]) -> str:
    return state.folder_of(ours).script.read_text(errors="replace") if ours else ""


def cause_of_death(job: Job, ref: ServerRef) -> Optional[Error]:
    """A dying server drops its connections a moment before its end is recorded."""
    for _ in range(10):
        if problem := ending_of(job, ref):
            return problem.error()
        job.sleep(0.2)
    return None


def ending_of(job: Job, ref: ServerRef) -> Optional[Problem]:
    """Why a server that ought to be running is not. A member ends with its group."""
    folder = state.folder_of(ref)
    server = state.server_in(folder.group or folder)
    if server.state in ("stopping", "stopped"):
        return Failed(f"{ref.name} was stopped by another command").problem
    if server.state == "exited":
        return Failed(f"{ref.name} {server.detail or 'exited by itself, with status 0'}").problem
    return server.problem


def _same_server(url: str, other: str) -> bool:
    same_port = host_and_port(url)[1] == host_and_port(other)[1]
    return same_port and bool(ports.machines(url) & ports.machines(other))

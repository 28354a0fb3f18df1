"""What `load`, `ab` and `profile` need of the server that they measure, and why it has ended."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Optional

from gpubench.agent import secrets
from gpubench.agent.gpus import service, smi
from gpubench.agent.hostfiles import patches
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.load.conversations import users_check
from gpubench.agent.load.conversations.examiner import SessionExaminer
from gpubench.agent.load.driver import Observers
from gpubench.agent.load.exchange import Client
from gpubench.agent.network.endpoints import Endpoints
from gpubench.agent.servers import software
from gpubench.agent.servers.status import queries, state
from gpubench.contract.engines import engine_named
from gpubench.contract.errors import Error, Failed, Problem
from gpubench.contract.events import Note
from gpubench.contract.gpus import Survey
from gpubench.contract.jobs import API_KEY
from gpubench.contract.load import TrialBegan, TrialServing, Whereabouts, Workload
from gpubench.contract.load_plans import LocatedServer
from gpubench.contract.patches import Patched
from gpubench.contract.servers import ServerRef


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
        client.ending = partial(ending_of, ours)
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


def warn_if_unpatched(job: Job, ours: ServerRef) -> None:
    """After a measurement: a server may start its workers only for the first request."""
    patches = state.server_in(state.folder_of(ours)).patches
    for name in sorted({patch.held_for for patch in patches if patch.state == "bypassed"}):
        job.emit(Note(f"a Python process of {name} ran without its patches", warning=True))


def cause_of_death(job: Job, ref: ServerRef) -> Optional[Error]:
    """A dying server drops its connections a moment before its end is recorded."""
    for _ in range(10):
        if problem := ending_of(ref):
            return problem.error()
        job.sleep(0.2)
    return None


def ending_of(ref: ServerRef) -> Optional[Problem]:
    """Why a server that ought to be running is not. A member ends with its group."""
    folder = state.folder_of(ref)
    server = state.server_in(folder.group or folder)
    if server.state in ("stopping", "stopped"):
        return Failed(f"{ref.name} was stopped by another command").problem
    if server.state == "exited":
        return Failed(f"{ref.name} {server.detail or 'exited by itself, with status 0'}").problem
    return server.problem

"""Answers which servers there are, and how to reach one. The host's own service is among them."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain

from gpubench.agent import secrets
from gpubench.agent.context import Caller, Context
from gpubench.agent.network import ports, pulse
from gpubench.agent.servers import service
from gpubench.agent.servers.health import readiness
from gpubench.agent.servers.status import damage, members
from gpubench.agent.servers.status.state import (
    folder_of,
    is_live,
    launched_names,
    live,
    server_in,
    stand_ins,
)
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.errors import Error, Failed
from gpubench.contract.events import Note, Progress
from gpubench.contract.recipe import SERVICE
from gpubench.contract.servers import Address, Server, ServerRef, SurveyRequest
from gpubench.contract.site import Service, Site, host_and_port

_PROMPT_S = 2.0
_SHOWN_FOR_S = 86400  # after it has ended


def names(caller: Caller, _: None) -> tuple[str, ...]:
    """For completion. Unlike a survey, it does not count as having seen a crash."""
    return tuple(sorted({*ServerFolder.names(), *launched_names()}))


def describe(caller: Caller, ref: ServerRef) -> Server:
    return _service(ref.site) if ref.name == SERVICE else server_in(folder_of(ref))


def members_of(caller: Caller, ref: ServerRef) -> tuple[Server, ...]:
    return tuple(map(server_in, folder_of(ref).members))


def survey(caller: Context, request: SurveyRequest) -> tuple[Server, ...]:
    """The service, and each name's latest launch. Whoever sees this has been told of any crash."""
    folders = ServerFolder.all()
    families = [(folder, *folder.members) for folder in folders]
    for folder in (*chain(*families), *ServerFolder.reservations()):
        damage.repair(caller.emit, folder)
    latest = {folder.name: folder for folder in folders}
    servers = []
    with ThreadPoolExecutor(16) as pool:
        site, key = request.site, caller.service_key
        own = [pool.submit(_service, site, key, thorough=True)] if site.service else []
        ours = [[pool.submit(server_in, f, probing=True) for f in family] for family in families]
        if wait([*own, *chain(*ours)], _PROMPT_S).not_done:
            caller.emit(Progress(f"waiting up to {pulse.SILENCE_S:g} s for a server to answer"))
        for folder, futures in zip(folders, ours):
            try:
                server, *its_members = (future.result() for future in futures)
            except Error as error:
                caller.emit(Note(f"{error.problem.where}: {error.problem.what}", warning=True))
                continue
            over, unseen = not is_live(folder), folder.unseen.exists()
            age_s = time.time() - (server.ended or time.time())
            current = folder is latest[folder.name] and (server.problem or age_s < _SHOWN_FOR_S)
            if request.everything or current or not over or (unseen and server.problem):
                servers += [members.summary(server, its_members, folder.supervised), *its_members]
            if over:
                folder.mark_seen()
        return (*(future.result() for future in own), *servers)


def address(caller: Caller, ref: ServerRef) -> Address:
    if ref.name == SERVICE:
        own = service.of(ref.site)
        return Address(own.url, own.engine, _service(ref.site).state)
    server = server_in(folder := folder_of(ref))
    if server.state == "queued":
        what = f"{ref.name} has not started yet"
        raise Failed(what, where=ref.site.name, evidence=server.detail, fix="see `gpubench ps`")
    if server.state not in ("starting", "ready"):
        replace = " --replace" if server.state == "unhealthy" else ""
        raise Failed(
            f"{ref.name} is not running: its state is {server.state}",
            where=ref.site.name,
            evidence=server.detail,
            fix=f"start it with `gpubench launch {server.recipe}{replace}`",
        )
    if not server.port:
        raise Failed(f"{ref.name} has no port", fix="give its recipe a `port`")
    url = server.url or f"http://127.0.0.1:{server.port}"
    allocation = str(folder.scheduler.folder) if server.slurm_job else ""
    return Address(url, server.engine, server.state, allocation)


def api_key(ref: ServerRef) -> str:
    """For requests made on the host. Never a reply: it must not travel back."""
    if ref.name == SERVICE:
        return ""
    folder = folder_of(ref)
    recipe = folder.launch().plan.recipe
    front = next((each for each in recipe.members if each.name == recipe.front), recipe)
    return readiness.api_key(front, secrets.read(folder.secrets))


def _service(site: Site, api_key: str = "", thorough: bool = False) -> Server:
    own = service.of(site)
    server = Server(
        SERVICE, "ready", engine=own.engine, port=host_and_port(own.url)[1], url=own.url
    )
    for folder in stand_ins():
        owed = folder.status().owed
        if owed and service.of(owed).url == own.url and not _came_back(own):
            return server._replace(state="replaced", detail=f"by {folder.name}")
    parts = [part for folder in live() for part in folder.parts]
    for folder in parts:  # one of ours must not answer in its name
        if (other := folder.status()).url == own.url and not other.end:
            return server._replace(state="replaced", detail=f"{folder.name} has its port")
    state, detail = service.health(own, api_key, thorough)
    return server._replace(state=state, detail=detail)


def _came_back(own: Service) -> bool:
    """By itself, as after a reboot: it answers, and none of ours has its port."""
    port = host_and_port(own.url)[1]
    ours = any(port in folder.launch().plan.recipe.ports for folder in live())
    return not ours and ports.accepts(own.url)

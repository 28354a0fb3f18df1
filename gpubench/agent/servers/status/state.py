"""What state a server is in, worked out from its folder and its processes."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Optional

from gpubench.agent import secrets
from gpubench.agent.process.process_tree import boot_id, is_alive
from gpubench.agent.servers import software
from gpubench.agent.servers.containers.container import ServerContainer
from gpubench.agent.servers.containers.ending import any_running
from gpubench.agent.servers.health import crashes, readiness
from gpubench.agent.servers.health.readiness import Readiness
from gpubench.agent.servers.status import members
from gpubench.agent.servers.store import processes
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.errors import BadInput, Failed, HostError
from gpubench.contract.server_state import DRAINED, Launch, LaunchStatus, Reservation
from gpubench.contract.servers import Server, ServerRef, ServerState


def folder_of(ref: ServerRef) -> ServerFolder:
    is_known = ref.name.partition("/")[0] in ServerFolder.names()
    launches = ServerFolder.named(ref.name) if is_known else []
    if not launches:
        known = launched_names()
        fix = f"choose from {', '.join(known)}" if known else "`gpubench launch` starts one"
        raise BadInput(f"there is no server {ref.name}", where=ref.site.name, fix=fix)
    wanted = ref.launch if ref.launch > 0 else launches[-1].number + ref.launch
    for folder in launches:
        if folder.number == wanted:
            return folder
    kept = ", ".join(str(folder.number) for folder in launches)
    raise BadInput(f"{ref.name} has no launch {ref.launch}", fix=f"the host keeps {kept}")


def launched_names() -> list[str]:
    latest = {folder.name: folder for folder in ServerFolder.all()}
    return [each.name for folder in latest.values() for each in (folder, *folder.members)]


def is_live(folder: ServerFolder) -> bool:
    supervised = folder.supervised or any(member.supervised for member in folder.members)
    return supervised or bool(processes.of(folder)) or _has_a_container(folder)


def _has_a_container(folder: ServerFolder) -> bool:
    """An engine keeps one running when all the launch's processes are gone."""
    parts = (part for part in folder.parts if ServerContainer.of(part.path))
    return any(not part.scheduler.spans_nodes and any_running(part.path) for part in parts)


def live() -> list[ServerFolder]:
    found = []
    for folder in ServerFolder.all():
        with suppress(BadInput):  # `ps` reports a damaged record
            if is_live(folder) and folder.launch():
                found.append(folder)
    return found


def stand_ins() -> list[ServerFolder]:
    """The live launches, and the reservations, for which a service has been stopped."""
    reservation = (folder for folder in ServerFolder.reservations() if folder.supervised)
    return [folder for folder in (*live(), *reservation) if folder.status().owed]


def left_behind(folder: ServerFolder, reservation: Reservation) -> bool:
    """Whether a killed job has left a variant running, or something stopped."""
    variants = (f for f in live() if f.launch().consent.series == reservation.job)
    return bool(reservation.displaced or folder.status().owed or any(variants))


def server_in(folder: ServerFolder, probing: bool = False) -> Server:
    """A group is not probed: only its members can be."""
    server = _by_itself(folder, probing)
    its_members = [_by_itself(member, False) for member in folder.members]
    return members.summary(server, its_members, folder.supervised)


def _by_itself(folder: ServerFolder, probing: bool) -> Server:
    supervised = folder.supervised
    if folder.launch_file.is_lost or (folder.status_file.is_lost and not supervised):
        return _unrecorded(folder)
    launch, status = folder.launch(), folder.status()
    server = _as_recorded(folder, launch, status)
    if end := status.end:
        lingering = supervised and end.outcome == "stopped" and status.family
        left = [] if supervised else processes.of(folder)
        detail = end.problem.what.removeprefix(f"{folder.name} ") if end.problem else ""
        if not supervised and _has_a_container(folder):
            detail = "its container may be left: `gpubench stop` tries again"
        elif end.cause == DRAINED:
            detail = "drained after a SIGTERM that gpubench did not send"
        return server._replace(
            state="stopping" if lingering else end.outcome,
            detail=f"{len(left)} of its processes remain" if left else detail,
            uptime_s=end.time - status.started if status.started else None,
            ended=end.time,
            returncode=end.returncode,
            cause=end.cause,
            problem=end.problem,
        )
    if not (supervised and status.hostname) and (
        known := _as_scheduled(server, folder, supervised)
    ):
        return known
    if not supervised:
        left = processes.of(folder)
        runs = left and (status.main is None or is_alive(status.main))
        if not (runs or _has_a_container(folder)):
            return _lost(server, folder, status, len(left))
    state: ServerState = "starting" if status.ready is None else "ready"
    detail, url = status.waiting_for, status.url
    if probing and server.port and not server.front and (state == "ready" or not supervised):
        url, detail = _health(folder)
        state = "ready" if not detail else "unhealthy" if state == "ready" else state
    return server._replace(
        state=state,
        detail=detail or ("" if supervised else "its supervisor is gone"),
        url=url or status.url,
        uptime_s=time.time() - (status.started or launch.created),
    )


def _unrecorded(folder: ServerFolder) -> Server:
    remaining = len(processes.of(folder))
    detail = "its record is damaged" + (f"; {remaining} of its processes run" if remaining else "")
    return Server(folder.name, "lost", detail, folder.number, folder=str(folder.path))


def _as_recorded(folder: ServerFolder, launch: Launch, status: LaunchStatus) -> Server:
    recipe = launch.plan.recipe
    return Server(
        folder.name,
        "starting",
        launch=folder.number,
        engine=recipe.engine,
        port=recipe.port,
        url=status.url,
        pid=status.main.pid if status.main else None,
        gpus=tuple(launch.gpus.values()),
        started=status.started,
        startup_s=status.ready - status.started if status.ready and status.started else None,
        recipe=recipe.file,
        variant=recipe.variant,
        overrides=recipe.overrides,
        dir=str(launch.plan.site.mirror),
        tree=launch.plan.tree,
        folder=str(folder.path),
        patches=software.patches_in(status.software, launch.patches),
        versions=status.software.versions if status.software else {},
        restores=launch.restores or None,
        replaces_service=status.owed is not None,
        group=folder.group.name if folder.group else "",
        front=recipe.front,
        run=launch.consent.series,
        slurm_job=folder.scheduler.job_id,
        node=status.hostname if folder.scheduler.spans_nodes else "",
    )


def _as_scheduled(server: Server, folder: ServerFolder, supervised: bool) -> Optional[Server]:
    """What a queue knows of a launch whose supervisor has yet to start, or saw no end."""
    scheduler = folder.scheduler
    if supervised:
        job = scheduler.job_state()
        return job and server._replace(
            state="queued", detail=job.words(server.slurm_job) + job.outlook
        )
    asked_to_stop = folder.stop_request() is not None
    ending = scheduler.explain_end(folder.name, bool(server.node), asked_to_stop)
    if ending is None:
        return None
    if asked_to_stop:
        return server._replace(state="stopped")
    return server._replace(
        state="lost" if ending.cause == "unknown" else "ended",
        detail=ending.problem.what.removeprefix(f"{folder.name} "),
        cause=ending.cause,
        problem=ending.problem,
    )


def _health(folder: ServerFolder) -> Readiness:
    """Asked on its own node, which alone has its port and its processes."""
    try:
        return folder.scheduler.ask(_health_here, Readiness, folder.path)
    except HostError as error:
        return Readiness(lacking=str(error))


def _health_here(path: str) -> Readiness:
    folder = ServerFolder.at(Path(path))
    running, values = processes.of(folder), secrets.read(folder.secrets)
    return readiness.healthy(folder.launch().plan.recipe, running, values, folder.log.path)


def _lost(server: Server, folder: ServerFolder, status: LaunchStatus, remaining: int) -> Server:
    if status.boot and status.boot != boot_id():
        cause, how = "reboot", "was lost in a reboot"
        problem = Failed(f"{folder.name} {how}", fix="launch it again").problem
    else:
        how = "ended unwatched, its supervisor killed or the container restarted"
        end = crashes.crash(folder, how)
        assert end.problem
        cause, problem = end.cause, end.problem
    detail = how + (f"; {remaining} of its processes remain" if remaining else "")
    return server._replace(state="lost", detail=detail, cause=cause, problem=problem)

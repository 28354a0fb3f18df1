"""Ends a server, and makes sure that nothing of it is left."""

import time
from typing import Optional

from gpubench.agent.context import Caller
from gpubench.agent.process.process_tree import with_descendants
from gpubench.agent.servers import draining, service
from gpubench.agent.servers.containers import ending, unfollowed
from gpubench.agent.servers.patching.overlay import Overlay
from gpubench.agent.servers.status import damage, state
from gpubench.agent.servers.store import artifacts, processes
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.errors import BadInput, Failed
from gpubench.contract.events import Note, Progress
from gpubench.contract.processes import ProcessId
from gpubench.contract.recipe import SERVICE, Recipe
from gpubench.contract.server_state import End, LaunchStatus, StopRequest
from gpubench.contract.servers import Server, StopCommand, StopReply
from gpubench.storage import locks


def stop(caller: Caller, request: StopCommand) -> StopReply:
    """Also starts the host's service again, if this server stood in for it."""
    ref = request.ref
    if ref.name == SERVICE:
        raise BadInput(
            "gpubench did not start the host's service, and does not stop it",
            fix="`gpubench launch RECIPE --replace-service` swaps it for a server of yours",
        )
    if "/" in ref.name and (group := state.folder_of(ref).group):
        what = f"{ref.name} is a member of a group, which is stopped as one"
        raise BadInput(what, fix=f"`gpubench stop {group.name}`")
    reservation = ServerFolder.reservation_of(ref.name)
    known = ref.name in ServerFolder.names()
    abandoned = [reservation] if known and not reservation.supervised else []
    for folder in (*ServerFolder.named(ref.name), *abandoned) if known else ():
        damage.repair(caller.emit, folder)
    unfinished = abandoned and (reservation.status().owed or reservation.reservation_file.is_lost)
    if unfinished and not ServerFolder.named(ref.name):
        owed = reservation.status().owed is not None
        if not request.dry_run:  # its job was killed before the first launch
            reservation.forget_reservation()
            _settle(caller, reservation)
        return StopReply(Server(ref.name, "lost"), (), starts_service=owed)
    latest = state.folder_of(ref)
    folders = [latest] if ref.launch else ServerFolder.named(ref.name)
    running = [folder for folder in folders if state.is_live(folder)]
    pids = tuple(process.pid for f in running for process in processes.of(f))
    unsure = [f for f in (*running, latest) if not (f.supervised or processes.are_known(f))]
    owing = [folder for folder in (*folders, *abandoned) if folder.status().owed]
    jobs = tuple(filter(None, (folder.scheduler.job_id for folder in running)))
    if not request.dry_run:
        for folder in reversed(running):  # the newest first, or it would roll back
            end(caller, folder, request.grace_s)
            if repeat := not ref.launch and folder.status().rolled_back:
                latest = ServerFolder(ref.name, repeat)
                end(caller, latest, request.grace_s)
                owing.append(latest)
        for folder in abandoned:  # so that `ab --stop` does not bring this name back
            folder.forget_reservation()
        for folder in owing:
            _settle(caller, folder)
        latest.mark_seen()
        _close_lost_records(folders)
        for folder in folders:
            _remove_containers(folder)
    if unsure:
        text = f"the supervisor of {ref.name} is gone, so a process that has forked away cannot be"
        caller.emit(Note(f"{text} found: look for one with `ps` or `nvidia-smi` on the host", True))
    bypassed = [text for part in latest.parts if (text := unfollowed.warning(part.path))]
    if bypassed:
        caller.emit(Note(f"{ref.name}: {bypassed[0]}", warning=True))
    if not (ref.launch or abandoned) and (under_way := reservation.reservation()):
        text = f"run {under_way.job} goes on with its next variant; `gpubench ab --stop` ends it"
        caller.emit(Note(text, warning=True))
    return StopReply(
        state.server_in(latest), pids, bool(owing), jobs, none_left=not (unsure or bypassed)
    )


def end(
    caller: Caller, folder: ServerFolder, grace_s: Optional[float] = None, handover: bool = False
) -> None:
    launch = folder.launch_file.salvage()
    recipe = launch.plan.recipe if launch else Recipe(folder.name)
    given_s, grace_s = grace_s, recipe.grace_s if grace_s is None else grace_s
    folder.ask_to_stop(StopRequest(grace_s, handover, as_recipes_say=given_s is None))
    folder.scheduler.cancel(only_queued=True)
    caller.emit(Progress(f"stopping {folder.name}, which has {grace_s:g} s to finish"))
    patience_s = (grace_s + processes.KILL_WAIT_S) * len(recipe.parts) + recipe.replace_timeout_s
    deadline = time.monotonic() + patience_s
    while folder.supervised:
        if time.monotonic() > deadline:
            folder.scheduler.cancel()
            raise Failed(f"the supervisor of {folder.name} does not react", where=str(folder.path))
        caller.sleep(0.01)
    for member in reversed(folder.members):
        if state.is_live(member):  # the group's supervisor was killed
            end(caller, member, given_s)
        else:
            _warn_if_killed(caller, member)
    survivors = _end_unsupervised(caller, folder, recipe.port, grace_s)
    folder.mark_seen()
    _warn_if_killed(caller, folder)
    _remove_containers(folder)
    if survivors:
        raise Failed(
            f"{folder.name} has processes that outlived SIGKILL",
            evidence=", ".join(f"pid {process.pid}" for process in survivors),
            fix="they are stuck in a driver, or belong to another user: see `dmesg` on the host",
        )


def _remove_containers(folder: ServerFolder) -> None:
    """On a cluster, only the node's own engine knows them."""
    for part in () if folder.scheduler.spans_nodes else folder.parts:
        ending.remove(part.path)


def _warn_if_killed(caller: Caller, folder: ServerFolder) -> None:
    end, request = folder.status().end, folder.stop_request()
    if end and end.overran and request:
        text = f"{folder.name} was killed, as it had not finished after {request.grace_s:g} s;"
        advice = "--grace or the recipe's `grace` gives its requests longer"
        caller.emit(Note(f"{text} {advice}", warning=True))


def _end_unsupervised(
    caller: Caller, folder: ServerFolder, port: Optional[int], grace_s: float
) -> list[ProcessId]:
    known = processes.of(folder)
    if not (known or state.is_live(folder) or (folder.members and not folder.status().end)):
        return []

    def members() -> list[ProcessId]:
        # They are remembered, for when their parents are gone.
        known[:] = with_descendants(known) or processes.of(folder)
        caller.sleep(0)
        return known

    survivors, overran = draining.drain(members, port, lambda: grace_s, folder.path)
    if not folder.launch_file.is_lost:
        artifacts.keep(folder)
    Overlay(folder).remove()
    status = folder.status()
    stopped = status.end or End(time.time(), "stopped", overran=overran)
    folder.save_status(status._replace(end=stopped, family=tuple(survivors)))
    return survivors


def _close_lost_records(folders: list[ServerFolder]) -> None:
    """Their loss has been told, and their processes have been ended."""
    for folder in folders:
        if folder.status_file.is_lost:
            folder.save_status(LaunchStatus(end=End(time.time(), "stopped")))


def _settle(caller: Caller, folder: ServerFolder) -> None:
    """The supervisor starts the service; if it was not there to do so, we do."""
    with locks.exclusively(folder.path / "settle.lock", caller, "a stop"):
        if site := (status := folder.status()).owed:
            started = service.start(caller, site)
            folder.save_status(status._replace(owed=None, restarted=site if started else None))
    if site := folder.status().restarted:
        caller.emit(Note(service.confirm_start(caller, site)))

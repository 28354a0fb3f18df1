"""Turns a launch into a folder, and hands that to a supervisor."""

import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Optional

from gpubench.agent import secrets
from gpubench.agent.context import Caller
from gpubench.agent.hostfiles import patches
from gpubench.agent.process.helpers import Tethered
from gpubench.agent.schedulers.choice import scheduler_for
from gpubench.agent.schedulers.interface import Assignment, EntryPoints
from gpubench.agent.servers.launch import script
from gpubench.agent.servers.status import state
from gpubench.agent.servers.store import artifacts, processes
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.agent.servers.store.places import snapshot_of, workspace_of
from gpubench.agent.tree import claims, workspaces
from gpubench.contract.errors import Error, HostError, Refused
from gpubench.contract.server_state import Launch, LaunchStatus, ServerPlan
from gpubench.contract.site import Site
from gpubench.storage import locks

_SUPERVISORS = "gpubench.agent.servers.supervisor"


def begin(
    caller: Caller,
    folder: ServerFolder,
    launch: Launch,
    values: Mapping[str, str],
    owed: Optional[Site] = None,
) -> None:
    """Returns once a supervisor or a queue has it. FileExistsError if the number has been taken."""
    launch = launch._replace(created=time.time(), patches=patches.in_place(caller.emit), replaces=0)
    folder.path.parent.mkdir(parents=True, exist_ok=True)
    folder.path.mkdir(mode=0o700)
    try:
        with locks.wait_for(folder.lock, caller) as lock:
            _stage(folder, launch, values, owed)
            supervisor = _schedule(folder, launch, lock)
    except (Error, OSError):
        folder.remove()
        raise
    if supervisor:
        caller.spared.add(supervisor.pid)
        supervisor.lifeline.close()  # a server does not end with us
        _await(folder)
    if not folder.group:
        _prune(folder)


def require_old_code(plan: ServerPlan) -> None:
    """For a rollback, before the server that it would bring back is stopped."""
    for old in [folder for folder in state.live() if folder.name == plan.recipe.name][-1:]:
        snapshot = snapshot_of(old.launch().plan)
        if not snapshot.is_whole():
            raise Refused(
                f"{old.name} could not be rolled back: the code of launch {old.number} is"
                " gone or damaged",
                where=str(snapshot.path),
                fix="sync that code again, or leave out --rollback",
            )


def write_script(folder: ServerFolder, launch: Launch) -> None:
    text = script.for_launch(launch, folder)
    folder.script.write_bytes(text.encode(errors="surrogateescape"))
    folder.script.chmod(0o600 if launch.plan.recipe.members else 0o700)


def fill_workspace(caller: Caller, folder: ServerFolder) -> None:
    """For the supervisor, once the launch before has ended. It is this launch's for life."""
    plan = folder.launch().plan
    snapshot, workspace = snapshot_of(plan), workspace_of(plan)
    with workspaces.claiming(plan.site.state, caller):
        workspace.in_use()  # which drops the claims of earlier launches
        workspace.claim(folder.lock)
    claim_code(folder)
    for earlier in ServerFolder.named(folder.name):
        with suppress(Error, OSError):  # a damaged record must not stop its successor
            if artifacts.link_of(earlier).is_symlink():
                artifacts.keep(earlier)
    workspace.fill(snapshot, caller)
    artifacts.link_of(folder).symlink_to(workspace.root)


def claim_code(folder: ServerFolder) -> None:
    """A rollback needs it, even if this supervisor has been killed by then."""
    claims.add(snapshot_of(folder.launch().plan).claims, workspaces.visible_lock(folder.lock))
    reserved = ServerFolder.reservation_of(folder.name)
    if (reservation := reserved.reservation()) and reservation.displaced:
        with suppress(Error, OSError):  # `ab --stop` starts that again, even after a reboot
            displaced = ServerFolder(folder.name, reservation.displaced).launch().plan
            claims.add(snapshot_of(displaced).claims, reserved.reservation_file.path)


def _schedule(folder: ServerFolder, launch: Launch, lock: locks.Lock) -> Optional[Tethered]:
    """In a queue it waits for those of its name to end, and so never competes for their port."""
    rivals = [] if folder.group else ServerFolder.named(folder.name)
    earlier = [each for each in rivals if each.scheduler.keeps_alive]
    if earlier and not launch.restores:
        folder.save_launch(launch._replace(replaces=earlier[-1].number))
    # A rollback needs the old code.
    needed = tuple(snapshot_of(each.launch().plan).claims for each in (folder, *earlier))
    site, after = launch.plan.site, tuple(each.scheduler.job_id for each in earlier)
    here = "group:supervise" if launch.plan.recipe.members else "lifetime:supervise"
    here = "group:supervise_member" if folder.group else here
    entry_points = EntryPoints(f"{_SUPERVISORS}.{here}", f"{_SUPERVISORS}.on_node:supervise")
    return scheduler_for(folder.path, site.on_slurm).start(
        Assignment(site, folder.name, entry_points, folder.lock, lock.descriptor, needed, after)
    )


def _await(folder: ServerFolder) -> None:
    while folder.supervised and not folder.status().hostname:
        time.sleep(0.01)
    if not folder.status().hostname:
        folder.mark_seen()
        raise HostError(
            f"the supervisor of {folder.name} could not start",
            where=str(folder.errors),
            evidence=folder.errors.read_text(errors="replace").strip().rpartition("\n")[2],
            fix="see whether the host has run out of memory or disk",
        )


def _stage(
    folder: ServerFolder, launch: Launch, values: Mapping[str, str], owed: Optional[Site]
) -> None:
    plan = launch.plan
    folder.out.mkdir()
    folder.log.create().close()
    secrets.write(folder.secrets, {name: values[name] for name in plan.recipe.secrets})
    if plan.library:
        shutil.copy2(plan.library, folder.library)
    write_script(folder, launch)
    folder.save_status(LaunchStatus(owed=owed))
    folder.save_launch(launch)
    folder.mark_unseen()


def _prune(latest: ServerFolder) -> None:
    for folder in latest.superseded():
        with suppress(Error, OSError):
            in_use = folder.supervised or folder.status().owed or processes.of(folder)
            if not in_use and (pin := locks.try_lock(folder.pin)):
                with pin:
                    folder.remove()

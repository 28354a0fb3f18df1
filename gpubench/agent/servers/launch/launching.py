"""Checks a launch, and starts it."""

from collections.abc import Iterator
from contextlib import contextmanager

from gpubench.agent.binaries import requirements
from gpubench.agent.context import Caller
from gpubench.agent.schedulers.choice import scheduler_for
from gpubench.agent.servers import stopping
from gpubench.agent.servers.launch import capacity, prerequisites, script, staging
from gpubench.agent.servers.launch.capacity import Capacity
from gpubench.agent.servers.patching import changes
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.agent.servers.store.places import cwd_of, snapshot_of
from gpubench.agent.servers.store.root import root
from gpubench.agent.servers.store.variables import environment_of
from gpubench.contract.errors import HostError
from gpubench.contract.events import Note
from gpubench.contract.server_state import Launch, Permissions, ServerPlan
from gpubench.contract.servers import LaunchCheck, LaunchRequest, ServerRef
from gpubench.storage import locks


def check(caller: Caller, request: LaunchRequest) -> LaunchCheck:
    """Raises what `start` would, and changes nothing."""
    found, folder = _checked(caller, request), ServerFolder.next(request.plan.recipe.name)
    scheduler_for(folder.path, request.plan.site.on_slurm).rehearse(request.plan.site)
    return LaunchCheck(script.for_launch(request.plan, _numbers(found), folder), found.stops)


def start(caller: Caller, request: LaunchRequest) -> ServerRef:
    """From its return on, the supervisor does everything; `waiting` tells how that goes."""
    plan, name = request.plan, request.plan.recipe.name
    snapshot_of(plan).require()
    # One lock for all names, since they compete for ports and memory.
    with locks.exclusively(root() / "launch.lock", caller, f"the launch of {name}"):
        while True:
            folder = ServerFolder.next(name)
            launch = Launch(plan, request.consent, 0.0, _numbers(_checked(caller, request)))
            caller.sleep(0)  # a Ctrl-C during the checks must still prevent everything
            try:
                staging.begin(caller, folder, launch, request.secrets)
            except FileExistsError:
                if not folder.path.is_dir():
                    raise
                continue  # a rollback took the number while we were checking
            if old := folder.launch().replaces:  # it may hold the very GPUs that this one needs
                stopping.end(caller, ServerFolder(name, old), handover=True)
            return ServerRef(plan.site, name, folder.number)


def check_patches(caller: Caller, plan: ServerPlan) -> None:
    with _unless_nodes_differ(caller, plan):
        changes.of(plan)


def check_on_node(caller: Caller, plan: ServerPlan, consent: Permissions) -> dict[str, int]:
    """The checks that a login node cannot make. Returns the server's cards."""
    prerequisites.check(plan, environment_of(plan))
    found = Capacity(capacity.check_machine(plan, consent), ())
    _check_libraries(caller, plan, found)
    return _numbers(found)


def _checked(caller: Caller, request: LaunchRequest) -> Capacity:
    plan = request.plan
    with _unless_nodes_differ(caller, plan):
        prerequisites.check(plan, environment_of(plan))
    check_patches(caller, plan)
    found = capacity.check(caller, plan, request.consent)
    if request.consent.rollback:
        staging.require_old_code(plan)
    if not plan.site.on_slurm:
        _check_libraries(caller, plan, found)
    return found


def _check_libraries(caller: Caller, plan: ServerPlan, found: Capacity) -> None:
    env = environment_of(plan)
    cwd = str(cwd_of(plan)) if cwd_of(plan).is_dir() else None
    requirements.enforce(caller, plan.site, env, plan.recipe.must_run, found.survey, cwd=cwd)


@contextmanager
def _unless_nodes_differ(caller: Caller, plan: ServerPlan) -> Iterator[None]:
    try:
        yield
    except HostError as error:
        if not plan.site.on_slurm:
            raise
        caller.emit(Note(f"it will fail unless compute nodes differ: {error}", warning=True))


def _numbers(found: Capacity) -> dict[str, int]:
    return {gpu.uuid: gpu.number for gpu in found.survey.gpus}

"""Checks a launch, and starts it."""

from collections.abc import Iterator, Mapping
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
from gpubench.contract.gpus import Survey
from gpubench.contract.server_state import Launch, ServerPlan
from gpubench.contract.servers import LaunchCheck, LaunchRequest, ServerRef
from gpubench.storage import locks


def check(caller: Caller, request: LaunchRequest) -> LaunchCheck:
    """Raises what `start` would, and changes nothing."""
    found, folder = _checked(caller, request), ServerFolder.next(request.plan.recipe.name)
    scheduler_for(folder.path, request.plan.site.on_slurm).rehearse(request.plan.site)
    launch = _with_cards(Launch(request.plan, request.consent, 0.0), found.surveys)
    return LaunchCheck(script.for_launch(launch, folder), found.stops)


def start(caller: Caller, request: LaunchRequest) -> ServerRef:
    """From its return on, the supervisor does everything; `waiting` tells how that goes."""
    plan, name = request.plan, request.plan.recipe.name
    snapshot_of(plan).require()
    # One lock for all names, since they compete for ports and memory.
    with locks.exclusively(root() / "launch.lock", caller, f"the launch of {name}"):
        while True:
            folder = ServerFolder.next(name)
            launch = _with_cards(
                Launch(plan, request.consent, 0.0), _checked(caller, request).surveys
            )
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
        for part in plan.parts:
            changes.of(part)


def check_on_node(caller: Caller, launch: Launch) -> Launch:
    """The checks that a login node cannot make. Returns the launch with its cards."""
    _check_prerequisites(launch.plan)
    surveys = capacity.check_machine(launch.plan, launch.consent)
    _check_libraries(caller, launch.plan, surveys)
    return _with_cards(launch, surveys)


def _checked(caller: Caller, request: LaunchRequest) -> Capacity:
    plan = request.plan
    with _unless_nodes_differ(caller, plan):
        _check_prerequisites(plan)
    check_patches(caller, plan)
    found = capacity.check(caller, plan, request.consent)
    if request.consent.rollback:
        staging.require_old_code(plan)
    if not plan.site.on_slurm:
        _check_libraries(caller, plan, found.surveys)
    return found


def _check_prerequisites(plan: ServerPlan) -> None:
    for part in plan.parts:
        prerequisites.check(part, environment_of(part))


def _check_libraries(caller: Caller, plan: ServerPlan, surveys: Mapping[str, Survey]) -> None:
    for part in plan.parts:
        env, survey = environment_of(part), surveys[part.recipe.name]
        cwd = str(cwd_of(part)) if cwd_of(part).is_dir() else None
        requirements.enforce(caller, part.site, env, part.recipe.must_run, survey, cwd=cwd)


@contextmanager
def _unless_nodes_differ(caller: Caller, plan: ServerPlan) -> Iterator[None]:
    try:
        yield
    except HostError as error:
        if not plan.site.on_slurm:
            raise
        caller.emit(Note(f"it will fail unless compute nodes differ: {error}", warning=True))


def _with_cards(launch: Launch, surveys: Mapping[str, Survey]) -> Launch:
    cards = {name: {gpu.uuid: gpu.number for gpu in each.gpus} for name, each in surveys.items()}
    gpus = {uuid: number for own in cards.values() for uuid, number in own.items()}
    return launch._replace(gpus=gpus, member_gpus=cards if launch.plan.recipe.members else {})

"""Checks a launch, and starts it."""

from typing import NamedTuple

from gpubench.agent import locks
from gpubench.agent.binaries import requirements
from gpubench.agent.servers import notices, prerequisites, room, script, staging
from gpubench.agent.servers.folder import ServerFolder
from gpubench.agent.servers.records import Caller, Launch, Order, Plan, Ref
from gpubench.agent.servers.room import Room
from gpubench.agent.site import environment


class Preview(NamedTuple):
    script: str
    stops: tuple[str, ...]


def check(caller: Caller, order: Order) -> Preview:
    """Raises what `start` would, and changes nothing."""
    found, folder = _checked(caller, order), ServerFolder.next(order.plan.recipe.name)
    return Preview(script.for_launch(order.plan, _numbers(found), folder), found.stops)


def start(caller: Caller, order: Order) -> Ref:
    """From its return on, the supervisor does everything; `waiting` tells how that goes."""
    plan, name = order.plan, order.plan.recipe.name
    plan.snapshot.require()
    # One lock for all names, since they compete for ports and memory.
    with locks.exclusively(notices.root() / "launch.lock", caller, f"the launch of {name}"):
        while True:
            folder = ServerFolder.next(name)
            launch = Launch(plan, order.consent, 0.0, _numbers(_checked(caller, order)))
            caller.sleep(0)  # a Ctrl-C during the checks must still prevent everything
            try:
                staging.begin(caller, folder, launch, order.secrets)
            except FileExistsError:
                if not folder.path.is_dir():
                    raise
                continue  # a rollback took the number while we were checking
            return Ref(plan.site, name, folder.number)


def _checked(caller: Caller, order: Order) -> Room:
    plan = order.plan
    env = _environment(plan)
    prerequisites.check(plan, env)
    found = room.check(caller, plan, order.consent)
    cwd = str(plan.cwd) if plan.cwd.is_dir() else None
    requirements.enforce(caller, plan.site, env, plan.recipe.must_run, found.survey, cwd=cwd)
    return found


def _environment(plan: Plan) -> dict[str, str]:
    own = {name: value.text for name, value in plan.recipe.env.items() if not value.secret}
    return {**environment(plan.site), **own}


def _numbers(found: Room) -> dict[str, int]:
    return {gpu.uuid: gpu.number for gpu in found.survey.gpus}

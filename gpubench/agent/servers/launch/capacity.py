"""Whether there is room for a server: its name, its port, and memory on its GPUs."""

import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Optional

from gpubench.agent.context import Caller
from gpubench.agent.environment import environment, in_allocation
from gpubench.agent.gpus import choice, smi
from gpubench.agent.network import ports
from gpubench.agent.servers import service
from gpubench.agent.servers.containers import network
from gpubench.agent.servers.containers.container import ServerContainer
from gpubench.agent.servers.status import state
from gpubench.agent.servers.store import processes
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.contract.errors import BadInput, HostError, Interrupted, Refused
from gpubench.contract.events import Progress
from gpubench.contract.gpus import Gpu, Survey
from gpubench.contract.recipe import Recipe
from gpubench.contract.server_state import Permissions, ServerPlan
from gpubench.contract.site import VISIBLE_DEVICES, host_and_port

_GIB = 1 << 30


class Capacity(NamedTuple):
    surveys: dict[str, Survey]  # for the server, or each member, with its cards only
    stops: tuple[str, ...]  # what has to make way


class _Claim(NamedTuple):
    """What a server of ours will take, even while it is still loading."""

    recipe: Recipe
    gpus: Collection[str]


def check(caller: Caller, plan: ServerPlan, consent: Permissions) -> Capacity:
    """Refuses whatever can be known before anything is stopped."""
    _check_reservations(plan, consent)
    recipe, servers = plan.recipe, _settled(caller, plan.recipe.name)
    old = [folder for folder in servers if folder.name == recipe.name]
    others = [folder for folder in servers if folder.name != recipe.name]
    if old and not consent.replace:
        raise Refused(
            f"{recipe.name} is already running, as launch {old[-1].number}",
            where=plan.site.name,
            fix="pass --replace, or give this one another name with --set name=NAME",
        )
    stops_service = consent.replace_service and not any(f.status().owed for f in old)
    if stops_service:
        _check_service(plan, others)
    stops = [f"{folder.name} (launch {folder.number})" for folder in old]
    if plan.site.on_slurm:  # the rest depends on the node that it will get
        return Capacity({}, tuple(stops))
    leaving = {process.pid for folder in old for process in processes.of(folder)}
    containers = [each for f in old for part in f.parts for each in ServerContainer.of(part.path)]
    leaving.update(process.pid for each in containers for process in each.processes())
    claims = _claims(others)
    for part in plan.parts:
        if not network.holder(containers, part.recipe.port):
            _check_port(part, claims, leaving, stops_service)
    surveys = {part.recipe.name: _survey(part) for part in plan.parts}
    for part, gpu, fellows in _cards(plan, surveys):
        needed = sum(each.memory or 0 for each in (part.recipe, *fellows))
        if gpu.total_bytes is not None and needed > gpu.total_bytes:
            raise Refused(_shortage(part.recipe, fellows, gpu, f"{_size(gpu.total_bytes)} in all"))
        # What the service holds, or a process that a container hides, shows only once it is gone.
        knowable = gpu.tenants and all(t.visible and t.used_bytes is not None for t in gpu.tenants)
        if not stops_service and (not old or knowable):
            _check_card(part, _without(gpu, leaving), consent, claims, fellows)
    return Capacity(surveys, (*stops, *(["the host's service"] if stops_service else [])))


def wait_for(
    caller: Caller, plan: ServerPlan, consent: Permissions, own: Optional[ServerFolder] = None
) -> None:
    """Ports and GPU memory come free some time after their holders are told to go."""
    recipe = plan.recipe
    deadline = time.monotonic() + recipe.replace_timeout_s
    while True:
        try:
            check_machine(plan, consent)
            return
        except Refused as error:
            if time.monotonic() > deadline:
                raise
            caller.emit(Progress(f"waiting: {error}"))
        if own and own.stop_request():
            raise Interrupted("stopped")
        caller.sleep(0.3)


def check_machine(plan: ServerPlan, consent: Permissions) -> dict[str, Survey]:
    """Refuses unless its port and its cards are free now."""
    others = [
        folder
        for folder in state.live()
        if folder.name != plan.recipe.name
        and (not folder.scheduler.spans_nodes or folder.status().hostname == os.uname().nodename)
    ]
    claims = _claims(others)
    for part in plan.parts:
        _check_port(part, claims)
    surveys = {part.recipe.name: _survey(part) for part in plan.parts}
    for part, gpu, fellows in _cards(plan, surveys):
        _check_card(part, gpu, consent, claims, fellows)
    return surveys


def cards_of(plan: ServerPlan) -> list[Gpu]:
    """Those that it may use, as they are now."""
    return list({gpu.uuid: gpu for part in plan.parts for gpu in _survey(part).gpus}.values())


def _claims(folders: Sequence[ServerFolder]) -> list[_Claim]:
    return [_Claim(part.plan.recipe, part.gpus) for f in folders for part in f.launch().parts]


def _cards(
    plan: ServerPlan, surveys: Mapping[str, Survey]
) -> Iterator[tuple[ServerPlan, Gpu, list[Recipe]]]:
    """Each card of each part, with the other members of its group that have that card too."""
    uuids = {name: {gpu.uuid for gpu in survey.gpus} for name, survey in surveys.items()}
    for part in plan.parts:
        others = [each for each in plan.recipe.members if each.name != part.recipe.name]
        takers = [each for each in others if each.gpus or each.memory or each.engine]
        for gpu in surveys[part.recipe.name].gpus:
            yield part, gpu, [each for each in takers if gpu.uuid in uuids[each.name]]


def _settled(caller: Caller, name: str) -> list[ServerFolder]:
    """The live servers, once any of this name that is only tidying up has done so."""
    while any(f.supervised and f.status().end for f in ServerFolder.named(name)):
        caller.emit(Progress(f"waiting for the previous {name} to go"))
        caller.sleep(0.05)
    return state.live()


def _check_reservations(plan: ServerPlan, consent: Permissions) -> None:
    """Between two variants the name and the port look free, and are not."""
    for folder in ServerFolder.reservations():
        reservation = folder.reservation() if folder.supervised else None
        if reservation and reservation.job != consent.series:
            shared_ports = reservation.plan.recipe.ports & plan.recipe.ports
            if folder.name == plan.recipe.name or shared_ports:
                raise Refused(
                    f"an `ab` of {folder.name} is under way, as run {reservation.job}",
                    where=plan.site.name,
                    fix=f"wait for it, or end it with `gpubench ab --stop {reservation.job}`",
                )


def _check_service(plan: ServerPlan, others: Sequence[ServerFolder]) -> None:
    own = service.of(plan.site)
    if not (own.stop and own.start):
        raise BadInput(
            "--replace-service needs the service's `stop` and `start` commands",
            where=plan.site.name,
            fix="add both to the host's `service` in hosts.yaml",
        )
    about_to = [folder for folder in others if folder.launch().consent.replace_service]
    for folder in (*state.stand_ins(), *about_to):
        if folder.name != plan.recipe.name or not folder.number:
            fix = "stop that first: see `gpubench ps`"
            raise Refused(f"{folder.name} already stands in for the host's service", fix=fix)


def _check_port(
    plan: ServerPlan,
    claims: Sequence[_Claim],
    leaving: Collection[int] = (),
    stops_service: bool = False,
) -> None:
    port, own = plan.recipe.port, plan.site.service
    if not port:
        return
    member = plan.recipe.name.partition("/")[2]
    fix = f"choose another with --set {f'{member}.port' if member else 'port'}=N"
    for claim in claims:  # an engine may bind its port only after it has loaded
        if claim.recipe.port == port:
            what = f"port {port} belongs to the server {claim.recipe.name}"
            raise Refused(what, where=plan.site.name, fix=f"stop that, or {fix}")
    if own and host_and_port(own.url)[1] == port:
        if stops_service:
            return
        fix = f"that is the port of the host's service: pass --replace-service, or {fix}"
    listeners = ports.listeners(port)
    freed = ports.sockets_of(leaving)
    for listener in listeners:
        if listener.inode not in freed:
            what = f"port {port} is taken by {ports.owner(listener)}"
            raise Refused(what, where=plan.site.name, fix=fix)


def _survey(plan: ServerPlan) -> Survey:
    recipe = plan.recipe
    declared = recipe.gpus or recipe.memory
    allocated = in_allocation()
    if recipe.gpus == () or not (declared or recipe.engine or recipe.must_run or allocated):
        return Survey()
    env = environment(plan.site)
    survey = smi.survey(env)
    if declared and not survey.gpus:
        what = f"{recipe.name} needs a GPU, and none was found"
        raise HostError(what, where=plan.site.name, fix="see `gpubench doctor`")
    if allocated:
        return survey._replace(gpus=_allocated(plan, survey, env))
    if recipe.gpus:  # they replace the host's own choice
        env.pop(VISIBLE_DEVICES, None)
    try:
        cards = choice.permitted(survey.gpus, recipe.gpus or (), env, plan.site.name)
    except BadInput as error:
        raise error.problem._replace(fix=f"correct `gpus` in {recipe.file}").error() from None
    known = {name: card.gpu for card in cards for name in (str(card.gpu.number), card.gpu.uuid)}
    in_order = [known[name] for name in recipe.gpus or ()] or known.values()
    return survey._replace(gpus=tuple(dict.fromkeys(in_order)))


def _allocated(plan: ServerPlan, survey: Survey, env: Mapping[str, str]) -> tuple[Gpu, ...]:
    cards, wanted = choice.permitted(survey.gpus, (), env, plan.site.name), plan.recipe.gpus or ()
    if len(cards := plan.share_of(cards)) < len(wanted):
        raise BadInput(
            f"{plan.recipe.name} needs {len(wanted)} GPUs, and Slurm gave it {len(cards)}",
            where=plan.recipe.file,
            fix="ask for them with `gres` under `slurm`",
        )
    return tuple(card.gpu for card in cards)


def _check_card(
    plan: ServerPlan,
    gpu: Gpu,
    consent: Permissions,
    claims: Sequence[_Claim],
    fellows: Sequence[Recipe],
) -> None:
    """A server that is still loading has not yet taken what it will."""
    recipe = plan.recipe
    sharing = [claim.recipe for claim in claims if gpu.uuid in claim.gpus]
    users = [f"{t.name or 'a process'} (pid {t.pid}): {_size(t.used_bytes)}" for t in gpu.tenants]
    ours = [f"the server {other.name}" for other in (*sharing, *fellows)]
    evidence = "\n".join([*users, *ours])
    if recipe.memory and gpu.free_bytes is not None:
        promised = sum(other.memory or 0 for other in sharing)
        free = max(0, min(gpu.free_bytes, (gpu.total_bytes or gpu.free_bytes) - promised))
        reserve = plan.reserve_bytes if gpu.shared else 0
        if free - reserve < sum(each.memory or 0 for each in (recipe, *fellows)):
            has = f"{_size(free)} free" + (f", {_size(reserve)} of it reserved" if reserve else "")
            fix = "choose other `gpus`, or make room with --replace or --replace-service"
            raise Refused(_shortage(recipe, fellows, gpu, has), evidence=evidence, fix=fix)
    elif recipe.memory and not consent.force:
        what = _shortage(recipe, fellows, gpu, "an unknown amount free")
        raise Refused(what, evidence=evidence, fix="pass --force to try it all the same")
    elif recipe.memory is None and recipe.engine and (gpu.shared or ours) and not consent.force:
        raise Refused(
            f"GPU {gpu.number} is occupied, and {recipe.engine} takes what memory it finds",
            evidence=evidence or f"{_size(gpu.used_bytes)} in use, owner unknown",
            fix="declare the recipe's `memory`, choose other `gpus`, or pass --force",
        )


def _without(gpu: Gpu, pids: Collection[int]) -> Gpu:
    freed = sum(tenant.used_bytes or 0 for tenant in gpu.tenants if tenant.pid in pids)
    return gpu._replace(
        tenants=tuple(tenant for tenant in gpu.tenants if tenant.pid not in pids),
        used_bytes=None if gpu.used_bytes is None else gpu.used_bytes - freed,
        free_bytes=None if gpu.free_bytes is None else gpu.free_bytes + freed,
        utilization=0 if freed else gpu.utilization,
    )


def _shortage(recipe: Recipe, fellows: Sequence[Recipe], gpu: Gpu, has: str) -> str:
    first, *others = (each for each in (recipe, *fellows) if each.memory)
    needs = "".join(f" and {other.name} {_size(other.memory)}" for other in others)
    return f"{first.name} needs {_size(first.memory)}{needs} on GPU {gpu.number}, which has {has}"


def _size(number: Optional[int]) -> str:
    return "an unknown amount" if number is None else f"{number / _GIB:.1f} GiB"

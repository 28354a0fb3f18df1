"""Whether a server answers, and whether it is really our process that does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubench.agent.network import ports, probe, pulse
from gpubench.agent.network.endpoints import Endpoints
from gpubench.agent.servers.containers import network
from gpubench.agent.servers.containers.container import ServerContainer
from gpubench.contract.processes import ProcessId
from gpubench.contract.recipe import Recipe

_FIRST_ANSWER_S = 60.0  # a first request may have kernels to compile
HEALTH_S = 3.0


class Readiness(NamedTuple):
    url: str = ""
    lacking: str = ""  # empty if all is well


def ready(
    recipe: Recipe, members: Sequence[ProcessId], secrets: Mapping[str, str], launch: Path
) -> Readiness:
    verdict = listening(recipe, members, launch)
    if verdict.lacking or not recipe.ready.http:
        return verdict
    path, key = recipe.ready.http, api_key(recipe, secrets)
    answer = probe.request(verdict.url + path, recipe.ready.body, _FIRST_ANSWER_S, key)
    if not answer.ok:
        return verdict._replace(lacking=f"{path}: {answer.describe()}")
    return listening(recipe, members, launch)  # the port may have changed hands meanwhile


def healthy(
    recipe: Recipe, members: Sequence[ProcessId], secrets: Mapping[str, str], log: Path
) -> Readiness:
    """For a server that has been ready. This never makes an engine generate."""
    verdict = listening(recipe, members, log.parent)
    if verdict.lacking or not (recipe.engine or recipe.ready.http):
        return verdict
    key = api_key(recipe, secrets)
    endpoints = Endpoints(verdict.url, recipe.traits, key)
    if (
        recipe.engine
        or recipe.ready.body is not None
        or endpoints.may_generate(recipe.ready.http, HEALTH_S)
    ):
        answer = endpoints.passive(HEALTH_S)
        well = probe.is_well(answer)
    else:
        answer = probe.request(verdict.url + recipe.ready.http, None, HEALTH_S, key)
        well = answer.ok
    if not well:
        return verdict._replace(lacking=f"its probe: {answer.describe()}")
    return verdict._replace(lacking=pulse.silence(endpoints, log) if recipe.engine else "")


def listening(recipe: Recipe, members: Sequence[ProcessId], launch: Path) -> Readiness:
    if not recipe.port:
        return Readiness()
    containers = ServerContainer.of(launch)
    container = network.holder(containers, recipe.port)
    if container and (mapping := network.published(container, recipe.port)):
        lacking = network.lack(container, mapping)
        return Readiness(
            "" if lacking else ports.url_of(network.address(mapping), recipe.port), lacking
        )
    if any(each.is_starting for each in containers):  # its relay may listen already
        return Readiness(lacking="its container is starting")
    listeners = ports.listeners(recipe.port)
    if not listeners:
        return Readiness(lacking=f"nothing listens on port {recipe.port}")
    ours = ports.sockets_of(process.pid for process in members)
    if not container and any(listener.inode not in ours for listener in listeners):
        return Readiness(
            lacking=f"port {recipe.port} is held by a process that is not this server's"
        )
    return Readiness(listeners[0].url(recipe.port))


def api_key(recipe: Recipe, secrets: Mapping[str, str]) -> str:
    value = recipe.argument("api-key") or recipe.env.get(recipe.traits.key_variable)
    if value is None:
        return ""
    return (secrets.get(value.text, "") if value.secret else value.text).strip()

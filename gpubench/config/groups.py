"""A recipe with `servers`: several that are launched, measured and stopped as one."""

import graphlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gpubench.config import document, recipe_keys
from gpubench.config import overrides as changes
from gpubench.config.node import Fields, Node, suggestion
from gpubench.contract.errors import BadInput
from gpubench.contract.recipe import Recipe

KEYS = ("name", "host", "front", "slurm", "servers")
_MEMBER_KEYS = (*(key for key in recipe_keys.KEYS if key not in KEYS), "recipe", "variant", "after")


def is_group(top: Node) -> bool:
    return "servers" in top.mapping()


def read(path: Path, layers: Sequence[Node], overrides: Sequence[changes.Override]) -> Recipe:
    """`layers` are the file's own keys, and then its variant's."""
    servers = layers[0].fields(*KEYS)["servers"]
    stacks = {_member_name(name, node): [node] for name, node in servers.mapping().items()}
    if not stacks:
        raise servers.error("is empty", "give it a member, such as `decode: {recipe: NAME}`")
    top = layers[0]
    for layer in (*layers[1:], *(_setting(each, stacks) for each in overrides)):
        for name, node in layer.fields(*KEYS)["servers"].mapping().items():
            stacks[node._replace(name="the member", value=name).choice(stacks)].append(node)
        top = changes.merged(top, layer)
    fields = top.fields(*KEYS)
    own = recipe_keys.identity(path, fields)
    members = _in_order(
        {name: _member(path, own.name, name, stacks) for name in stacks}, servers, own.name
    )
    _check_ports(members, servers)
    front = _front(fields["front"], {name: f"{own.name}/{name}" for name in stacks}, members)
    declared = [member.gpus for member in members if member.gpus is not None]
    gpus = tuple(dict.fromkeys(gpu for each in declared for gpu in each))
    return own._replace(
        host=own.host or _common_host(members, servers),
        members=members,
        front=front.name,
        engine=front.engine,
        port=front.port,
        gpus=gpus if gpus or len(declared) == len(members) else None,
        kernels=tuple(dict.fromkeys(name for member in members for name in member.kernels)),
        grace_s=max(member.grace_s for member in members),
        replace_timeout_s=max(member.replace_timeout_s for member in members),
        log_bytes=max(member.log_bytes for member in members),
    )


def _member_name(name: str, node: Node) -> str:
    if name in KEYS or not re.fullmatch(r"\w[\w-]{0,39}", name):
        fix = f"use at most 40 letters, digits, _ and -, and none of {', '.join(KEYS)}"
        raise node.error("is not a name that a member can have", fix)
    return name


def _setting(override: changes.Override, members: Mapping[str, object]) -> Node:
    """`[servers.]MEMBER[,MEMBER].KEY=VALUE`, as a group's recipe with only that key."""
    path, equals, value = override.text.partition("=")
    names, _, key = path.removeprefix("servers.").partition(".")
    if not equals or (names in KEYS and names != "servers"):
        return changes.parse(override)
    where = override.where
    if not key or (names in _MEMBER_KEYS and names not in members):
        key = "KEY" if names in (*members, "servers") else path
        first, *rest = members
        several = f", or for several {first},{rest[0]}.{key}" if rest else ""
        what = "in a group, a setting begins with the member that it is for"
        raise BadInput(what, where=where, fix=f"write {first}.{key}{several}")
    change = changes.parse(override._replace(text=f"{key}={value}"), where)
    servers = Node(where, "servers", {name.strip(): change for name in names.split(",")})
    return Node(where, "", {"servers": servers})


def _member(path: Path, group: str, name: str, stacks: Mapping[str, list[Node]]) -> Recipe:
    own = stacks[name][0]
    for layer in stacks[name]:
        layer.fields(*_MEMBER_KEYS)
        own = changes.merged(own, layer._replace(value=_only(layer, "recipe", "variant", "after")))
    fields = own.fields(*_MEMBER_KEYS)
    base, *layers = (*_base(path, fields), *stacks[name])
    for layer in layers:
        base = changes.merged(base, layer)
    keys = own._replace(value=_only(base, *recipe_keys.KEYS)).fields(*recipe_keys.KEYS)
    after = (node.choice(stacks) for node in fields["after"].sequence())
    member = Recipe(f"{group}/{name}", str(path), host=keys.get("host", Node.line, ""))
    return recipe_keys.read(member, keys)._replace(after=tuple(f"{group}/{n}" for n in after))


def _only(node: Node, *keys: str) -> dict[str, Node]:
    return {key: value for key, value in node.mapping().items() if key in keys}


def _base(path: Path, fields: Fields) -> Iterator[Node]:
    """The layers of the recipe that a member starts from."""
    if "recipe" not in fields:
        if "variant" in fields:
            raise fields["variant"].error("needs `recipe`, whose variant it names")
        return
    name, here = fields["recipe"].line(), path.resolve().parent
    folders = (here, here / "recipes", here.parent, here.parent / "recipes")
    files = (folder / f"{name}{ending}" for folder in folders for ending in ("", ".yaml", ".yml"))
    if (file := next(filter(Path.is_file, files), None)) is None:
        fix = suggestion(name, sorted(each.stem for each in here.glob("*.y*ml") if each != path))
        raise fields["recipe"].error(f"names {name}, and there is no such recipe", fix)
    if is_group(top := document.read(file)):
        raise fields["recipe"].error(f"names {name}, which is a group itself")
    yield from changes.layers(top, fields.get("variant", Node.line, ""), recipe_keys.KEYS)


def _in_order(members: Mapping[str, Recipe], servers: Node, group: str) -> tuple[Recipe, ...]:
    """Each comes after those that it waits for."""
    by_name = {member.name: member for member in members.values()}
    sorter = graphlib.TopologicalSorter(dict.fromkeys(by_name, ()))
    for name, member in by_name.items():
        sorter.add(name, *member.after)
    try:
        return tuple(by_name[name] for name in sorter.static_order())
    except graphlib.CycleError as error:
        circle = " before ".join(name.removeprefix(f"{group}/") for name in error.args[1])
        raise servers.error(f"wait for each other: {circle}", "correct their `after`") from None


def _check_ports(members: Sequence[Recipe], servers: Node) -> None:
    owners: dict[int, str] = {}
    for member in members:
        if member.port and owners.setdefault(member.port, member.name) != member.name:
            what = f"{owners[member.port]} and {member.name} both have port {member.port}"
            raise BadInput(what, where=servers.where, fix="give each its own `port`")


def _front(node: Node, names: Mapping[str, str], members: Sequence[Recipe]) -> Recipe:
    """Unless it is named, the one member with a port that no other waits for."""
    if node.value is not None:
        front = next(member for member in members if member.name == names[node.choice(names)])
        if not front.port:
            raise node.error(f"is {node.text()}, which has no `port`")
        return front
    awaited = {name for member in members for name in member.after}
    serving = [member for member in members if member.port]
    last = [member for member in serving if member.name not in awaited] or serving
    if len(last) > 1:
        raise node.error("is missing", "name the member that takes the requests: `front: NAME`")
    return (last or members)[0]


def _common_host(members: Sequence[Recipe], servers: Node) -> str:
    hosts = sorted({member.host for member in members if member.host})
    if len(hosts) > 1:
        fix = "a group runs on one host: give it `host`"
        raise servers.error(f"start from recipes for {' and '.join(hosts)}", fix)
    return "".join(hosts)

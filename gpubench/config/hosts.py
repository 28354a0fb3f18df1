"""hosts.yaml."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from gpubench.config import document, slurm, ssh_line, units
from gpubench.config.node import IDENTIFIER, Fields, Node, T, suggestion
from gpubench.contract.build import BuildSettings
from gpubench.contract.engines import ENGINES
from gpubench.contract.errors import BadInput
from gpubench.contract.gpus import GpuPolicy
from gpubench.contract.manifest import key_of
from gpubench.contract.site import Service, Site
from gpubench.storage.hashing import Hasher
from gpubench.transport.pipe import Endpoint

FILE = "hosts.yaml"

_SSH_KEYS = ("ssh_config", "port", "identity", "transport", "password_env")
_KEYS = (
    *("ssh", *_SSH_KEYS),
    *("dir", "python", "cuda", "ccbin", "env", "setup", "service"),
    *("arch", "cache"),
    *("require_gpu", "gpus", "duty", "reserve", "allow_mps", "slurm"),
)


class Host(NamedTuple):
    name: str
    endpoint: Endpoint
    site: Site
    building: BuildSettings
    gpu: GpuPolicy


class Project(NamedTuple):
    root: Path
    hosts: dict[str, Host]
    default: str  # empty if there are several hosts, and none is named
    exclude: tuple[str, ...]

    @property
    def state(self) -> Path:
        return self.root / ".gpubench"

    def hasher(self) -> Hasher:
        return Hasher(self.root, self.state / "hashes" / "project.json")

    def host(self, name: str, named_by: str = "") -> Host:
        if name not in self.hosts:
            raise BadInput(
                f"there is no host {name}" + (f", which {named_by} names" if named_by else ""),
                where=str(self.root / FILE),
                fix=suggestion(name, self.hosts),
            )
        return self.hosts[name]


def find_root(start: Path) -> Path:
    """The nearest folder upwards that holds hosts.yaml."""
    for folder in (start, *start.parents):
        if (folder / FILE).exists():
            return folder
    raise BadInput(
        f"there is no {FILE} here or in any folder above",
        where=str(start),
        fix="`gpubench init` writes one",
    )


def load(root: Path) -> Project:
    top = document.read(root / FILE).fields("default", "exclude", "hosts")
    hosts = {name: _host(name, node, root) for name, node in top["hosts"].mapping().items()}
    if not hosts:
        raise top["hosts"].error("must name at least one host")
    only = next(iter(hosts)) if len(hosts) == 1 else ""
    default = top.get("default", lambda node: node.choice(hosts), only)
    return Project(root, hosts, default, top["exclude"].texts())


def _host(name: str, node: Node, root: Path) -> Host:
    if not re.fullmatch(r"\w[\w.@-]*", name):
        raise node.error("is not a host's name", "use letters, digits and . _ - @")
    fields = node.fields(*_KEYS)
    archs = (
        arch for item in fields["arch"].sequence() for arch in item.parsed(units.architectures)
    )
    building = BuildSettings(
        archs=tuple(dict.fromkeys(archs)),
        cache_bytes=fields.get(
            "cache", lambda n: n.parsed(units.size), BuildSettings().cache_bytes
        ),
    )
    policy = GpuPolicy(
        required=fields.get("require_gpu", Node.boolean, True),
        permitted=tuple(item.parsed(gpu_name) for item in fields["gpus"].sequence()),
        duty=fields.get("duty", lambda n: n.parsed(duty), GpuPolicy().duty),
        reserve_bytes=fields["reserve"].parsed(units.size) if "reserve" in fields else None,
        allow_mps=fields.get("allow_mps", Node.boolean, True),
    )
    site = _site(name, fields, root)
    if "slurm" in node.mapping() and "slurm" not in fields:  # or it would run on the login node
        raise node.mapping()["slurm"].error("has no value", "for the defaults, write `slurm: {}`")
    if "slurm" in fields:
        site = site._replace(slurm=slurm.of_host(fields, policy.required))
    return Host(name, _endpoint(name, fields, root), site, building, policy)


def duty(text: str) -> float:
    if (share := units.fraction(text)) < 0.001:
        raise ValueError("at least 0.1%")
    return share


def gpu_name(text: str) -> str:
    if not re.fullmatch(r"[0-9]+|GPU-[0-9a-fA-F-]+", text):
        raise ValueError("a GPU's number as nvidia-smi shows it, or its UUID")
    return str(int(text)) if text.isdigit() else text


def _endpoint(name: str, fields: Fields, root: Path) -> Endpoint:
    if "ssh" not in fields:
        for key in _SSH_KEYS:
            if key in fields and (key, fields[key].value) != ("transport", "local"):
                raise fields[key].error("needs `ssh`", "a host without `ssh` is this machine")
        return Endpoint(name)
    endpoint = ssh_line.parse(name, fields["ssh"], root)

    def local_file(node: Node) -> str:
        return ssh_line.local_file(node.line(), root)

    def once(key: str, read: Callable[[Node], T], in_line: T) -> T:
        value = fields.get(key, read, in_line)
        if in_line and value != in_line:
            raise fields[key].error(f"differs from the {in_line} in `ssh`", "give it only once")
        return value

    password_env = fields.get("password_env", Node.line, "")
    transports: tuple[Literal["openssh", "fabric"], ...] = ("openssh", "fabric")
    transport = fields.get(
        "transport", lambda n: n.choice(transports), transports[bool(password_env)]
    )
    if password_env and transport != "fabric":
        raise fields["password_env"].error("needs `transport: fabric`")
    return endpoint._replace(
        transport=transport,
        ssh_config=once("ssh_config", local_file, endpoint.ssh_config),
        port=once("port", lambda node: node.integer(1, 65535), endpoint.port),
        identity=once("identity", local_file, endpoint.identity),
        password_env=password_env,
    )


def _site(name: str, fields: Fields, root: Path) -> Site:
    folder, in_place = fields.get("dir", Node.line, ""), False
    if "ssh" in fields:
        # Of this checkout's own, so that two people or two worktrees never share a mirror.
        label = re.sub(r"[^\w.-]+", "-", root.name)
        folder = folder or f"~/gpubench/{label}-{key_of(_machine(), str(root))[:6]}"
    else:
        mirror = (root / os.path.expanduser(folder)).resolve()
        folder, in_place = str(mirror), mirror == root.resolve()
        if root.resolve() in mirror.parents:
            raise fields["dir"].error("is inside the project", "leave it out to work in place")
    variables = fields["env"].variables()
    return Site(
        name,
        folder,
        in_place,
        python=fields.get("python", Node.line, ""),
        cuda=fields.get("cuda", Node.line, ""),
        ccbin=fields.get("ccbin", Node.line, ""),
        env={key: "" if node.value is None else node.text() for key, node in variables.items()},
        setup="\n".join(fields["setup"].texts()),
        service=_service(fields["service"]) if "service" in fields else None,
    )


def _service(node: Node) -> Service:
    fields = node.fields(*Service._fields)
    if not re.fullmatch(r"https?://[^\s/]+(/\S*)?", fields["url"].text()):
        raise fields["url"].error("must be a URL such as http://127.0.0.1:30000")
    return Service(
        fields["url"].text().rstrip("/"),
        engine=fields.get("engine", lambda n: n.choice(ENGINES), ""),
        log=fields.get("log", Node.line, ""),
        stop=fields.get("stop", Node.text, ""),
        start=fields.get("start", Node.text, ""),
        api_key_env=fields.get("api_key_env", _variable, ""),
    )


def _variable(node: Node) -> str:
    """The error does not quote the value, which may be the key itself."""
    if not IDENTIFIER.fullmatch(node.text()):
        raise node.error("must be the name of a variable", "export the key, and give that name")
    return node.text()


def service_key(site: Site) -> str:
    """Empty if it is not set: most commands need none, and a guard says what it cannot see."""
    name = site.service.api_key_env if site.service else ""
    key = os.environ.get(name, "").strip()
    if not re.fullmatch(r"[ -~]*", key):
        raise BadInput(f"${name}, the service's key, is not one line of ASCII")
    return key


def _machine() -> str:
    """Without its domain, which changes with the network that a laptop is on."""
    return os.uname().nodename.partition(".")[0]

"""The environment in which a host's work runs."""

import os
import shlex
from pathlib import Path
from typing import Optional

from gpubench.agent.process import commands
from gpubench.contract.errors import BadInput, HostError
from gpubench.contract.site import VISIBLE_DEVICES, Site, host_path

# Set inside a Slurm allocation, to the folder of the job or server that asked for it.
ALLOCATION = "GPUBENCH_ALLOCATION"
# Takes the place of the host name where servers are recorded, since a cluster has many.
MACHINE = "GPUBENCH_MACHINE"

_SETUP_TIMEOUT_S = 120
_SEARCH_PATHS = {
    *("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"),
    *("CMAKE_PREFIX_PATH", "PKG_CONFIG_PATH", "PYTHONPATH"),
}
# `module` is a shell function, which only a login shell would have defined.
_DEFINE_MODULE = (
    "type module &>/dev/null || for f in /etc/profile.d/{modules,lmod,z00_lmod}.sh;"
    ' do [ -r "$f" ] && . "$f"; done >&2'
)


def check_dir(site: Site) -> None:
    mirror, home = site.mirror.resolve(), Path.home().resolve()
    if not site.in_place and (mirror == home or mirror in home.parents):
        what = "the home folder" if mirror == home else "above the home folder"
        raise BadInput(
            f"dir {site.dir} is {what}, and a sync replaces files in it",
            where=f"{site.name}:{mirror}",
            fix="set `dir` to a folder of the project's own, such as ~/my-kernels",
        )
    if mirror.exists() and not mirror.is_dir():
        raise HostError("dir is not a folder", where=f"{site.name}:{mirror}", fix="change `dir`")


def in_allocation() -> bool:
    """Whether this process is on a compute node, in a batch job of ours."""
    return ALLOCATION in os.environ


def allocated_gpus() -> Optional[str]:
    """Those that Slurm has given this process, unless that is the whole node."""
    return os.environ.get(VISIBLE_DEVICES) if in_allocation() else None


def environment(site: Site) -> dict[str, str]:
    """The login environment, then `env`, then whatever the `setup` lines export."""
    env = {**os.environ, **_exported(site)}
    if site.setup:
        env = _after_setup(site, env)
    if (allocated := allocated_gpus()) is not None:  # Slurm has the last word
        env[VISIBLE_DEVICES] = allocated
    env["PATH"] = os.pathsep.join([*_first_on_path(site), env.get("PATH", os.defpath)])
    if site.on_slurm:
        # A node applies all this again, to what it inherits, and must find the login node's builds.
        for name in env.keys() & _SEARCH_PATHS:
            env[name] = os.pathsep.join(dict.fromkeys(env[name].split(os.pathsep)))
    return env


def preamble(site: Site) -> list[str]:
    """The lines of bash that give a script the same `environment`."""
    lines = [f"export {name}={shlex.quote(value)}" for name, value in _exported(site).items()]
    if site.setup:
        lines += [_DEFINE_MODULE, "cd; set -e", site.setup, "set +eux"]
    if first := _first_on_path(site):
        lines.append(f'export PATH={shlex.quote(os.pathsep.join(first))}:"$PATH"')
    return lines


def _exported(site: Site) -> dict[str, str]:
    return {**site.env, "GPUBENCH_DIR": str(site.mirror)}


def _first_on_path(site: Site) -> list[str]:
    python = [os.path.dirname(site.interpreter)] if "/" in site.python else []
    return python + ([str(host_path(site.cuda) / "bin")] if site.cuda else [])


def _after_setup(site: Site, env: dict[str, str]) -> dict[str, str]:
    script = (
        f"{_DEFINE_MODULE}\n"
        'set -e; gpubench_setup=$1; set --; eval "$gpubench_setup" >&2; exec /usr/bin/env -0'
    )
    try:
        command = ["bash", "-c", script, "setup", site.setup]
        done = commands.run(command, env, cwd=Path.home(), timeout_s=_SETUP_TIMEOUT_S)
    except TimeoutError:
        raise HostError(f"`setup` took over {_SETUP_TIMEOUT_S} s", where=site.name) from None
    if done.returncode or not done.stdout:
        raise HostError(
            f"`setup` ended early, with status {done.returncode}",
            where=site.name,
            evidence=done.stderr.strip(),
            fix="correct the host's `setup` lines in hosts.yaml",
        )
    pairs = (item.partition("=") for item in done.stdout.split("\0") if item)
    return {name: value for name, _, value in pairs}

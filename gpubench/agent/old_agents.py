"""Removes the agents of other versions from the host's cache, unless something may run on one."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from gpubench.agent.process import running
from gpubench.contract.errors import HostError
from gpubench.contract.package import BUNDLE
from gpubench.contract.site import Site
from gpubench.storage.removal import discard
from gpubench.storage.stored import unique_name

_DAY_S = 86400
# Unasked, these stay for the user's other laptops and checkouts.
_KEEP_LATEST, _KEEP_S = 2, 7 * _DAY_S
# Another machine that shares the home folder may run a server this long after its last sync.
_ELSEWHERE_S = 90 * _DAY_S
_INSTALL_S = 3600


def installed() -> list[Path]:
    """The one that was used last comes first. None where we run from a checkout."""
    if BUNDLE.parent.parts[-2:] != ("gpubench", "agents"):
        return []
    return sorted(BUNDLE.parent.iterdir(), key=_last_used, reverse=True)


def tidy(site: Site) -> None:
    """Notes that this agent is in use, and looks for old ones at most once a day."""
    with suppress(OSError):
        if _age(_own_mark()) > _DAY_S and (agents := installed()):
            _own_mark().touch()
            others = [agent for agent in agents if agent != BUNDLE]
            recent = [a for a in others[:_KEEP_LATEST] if time.time() - _last_used(a) < _KEEP_S]
            for agent in unused(site, [agent for agent in others if agent not in recent]):
                remove(agent)


def unused(site: Site, agents: list[Path]) -> list[Path]:
    """Those of `agents` that no process here, no other machine and no Slurm job may need."""
    commands = _command_lines() if agents else b""
    found = [
        agent
        for agent in agents
        if agent != BUNDLE
        and not _is_named(agent, commands)
        and not _used_elsewhere(agent)
        and (_is_whole(agent) or _age(agent) > _INSTALL_S)
    ]
    return [] if found and (not commands or _may_have_slurm_jobs(site)) else found


def remove(agent: Path) -> None:
    """Renamed first, so that no command starts half of it."""
    with suppress(FileNotFoundError):
        discard(agent.rename(agent.with_name(f".removed-{unique_name()}")))


def _is_whole(agent: Path) -> bool:
    """Otherwise it may be an installer's draft."""
    return re.fullmatch("[0-9a-f]+", agent.name) is not None


def _own_mark() -> Path:
    return BUNDLE / f"used@{os.uname().nodename}"


def _used_elsewhere(agent: Path) -> bool:
    marks = (mark for mark in agent.glob("used@*") if mark.name != _own_mark().name)
    return any(_age(mark) < _ELSEWHERE_S for mark in marks)


def _last_used(agent: Path) -> float:
    return time.time() - min(map(_age, (agent, *agent.glob("used@*"))))


def _age(path: Path) -> float:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime
    return float("inf")


def _command_lines() -> bytes:
    """Every agent and supervisor has its folder on its command line, whatever its release."""
    return os.fsencode("".join(running.read(pid, "cmdline") for pid in running.pids()))


def _is_named(agent: Path, commands: bytes) -> bool:
    """By any path to it. One that leads nowhere may be a container's, and so counts too."""
    ending = os.fsencode(f"/agents/{agent.name}")
    paths = (word.partition(ending)[0] + ending for word in commands.split(b"\0") if ending in word)
    real = os.path.realpath(os.fsencode(agent))
    return any(not os.path.exists(path) or os.path.realpath(path) == real for path in paths)


def _may_have_slurm_jobs(site: Site) -> bool:
    """A job that is queued, or runs on another node, has no process here."""
    from gpubench.agent.slurm import client

    try:
        client.program(site, "squeue")
    except HostError:
        return site.on_slurm
    with suppress(HostError):
        names = client.ask(site, "squeue", "--noheader", f"--user={os.getuid()}", "--format=%j")
        return any(name.startswith("gpubench-") for name in names.splitlines())
    return site.on_slurm

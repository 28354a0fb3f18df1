"""Finds CMake and ninja on the host, and unpacks the wheels that the laptop sends."""

import io
import os
import platform
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.agent.context import Context
from gpubench.agent.environment import environment
from gpubench.agent.process.commands import output_of
from gpubench.contract.arch import version_key
from gpubench.contract.build_tools import BuildTool, ToolsLacking, ToolsWanted, ToolWheel
from gpubench.contract.errors import HostError
from gpubench.storage import durable
from gpubench.storage.removal import discard
from gpubench.storage.scratch import scratch_folder


class FoundTool(NamedTuple):
    path: str
    version: str


def store() -> Path:
    """Beside the agents, and shared by all of the user's projects."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gpubench", "tools")


def require(tool: BuildTool, env: Mapping[str, str]) -> FoundTool:
    if found := _find(tool, env):
        return found
    raise HostError(
        f"there is no {tool.name} {tool.oldest} or newer",
        evidence=f"looked on the PATH, and in {store()}",
        fix="run the command again, which sends one",
    )


def lacking(context: Context, wanted: ToolsWanted) -> ToolsLacking:
    env = environment(wanted.site)
    tools = tuple(tool for tool in wanted.tools if not _find(tool, env))
    library, version = platform.libc_ver()
    return ToolsLacking(tools, os.uname().machine, version if library == "glibc" else "")


def install(context: Context, wheel: ToolWheel) -> None:
    import zipfile

    name = wheel.tool.name
    with scratch_folder(store()) as scratch, zipfile.ZipFile(io.BytesIO(wheel.content)) as archive:
        for member in archive.infolist():
            if "/doc/" not in member.filename and "/Help/" not in member.filename:
                path = archive.extract(member, scratch)
                os.chmod(path, os.stat(path).st_mode | (member.external_attr >> 16) & 0o111)
        # CMake finds its modules from its own place, in `../share`.
        programs = [*scratch.glob(f"{name}/data/bin/{name}"), *scratch.glob(f"*/scripts/{name}")]
        version = _version(str(programs[0]), os.environ) if programs else ""
        if not version:
            raise HostError(
                f"the {name} in its wheel does not run here",
                where=str(store()),
                fix=f"install {name} on the host, or set XDG_CACHE_HOME where programs may run",
            )
        draft = programs[0].parents[1]
        programs[0].parent.rename(draft / "bin")
        durable.flush_tree(draft)
        target = store() / f"{name}-{os.uname().machine}-{version}"
        if not _version(f"{target}/bin/{name}", os.environ):  # else another command was quicker
            discard(target)
            draft.rename(target)


def _find(tool: BuildTool, env: Mapping[str, str]) -> Optional[FoundTool]:
    """The host's own comes first."""
    sent = store().glob(f"{tool.name}-{os.uname().machine}-*/bin/{tool.name}")
    newest_first = sorted(map(str, sent), key=version_key, reverse=True)
    for path in filter(None, [shutil.which(tool.name, path=env["PATH"]), *newest_first]):
        if version_key(version := _version(path, env)) >= version_key(tool.oldest):
            return FoundTool(path, version)
    return None


def _version(program: str, env: Mapping[str, str]) -> str:
    found = re.search(r"\d+\.\d+\.\d+", output_of([program, "--version"], env))
    return found[0] if found else ""

"""Gives a host that has no CMake or ninja their own wheels, fetched here by pip."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from gpubench.contract.arch import version_key
from gpubench.contract.build_tools import (
    FIND_BUILD_TOOLS,
    INSTALL_BUILD_TOOL,
    BuildTool,
    ToolsLacking,
    ToolsWanted,
    ToolWheel,
    tools_for_cmake,
)
from gpubench.contract.errors import HostError
from gpubench.contract.events import Note, Progress
from gpubench.storage.scratch import scratch_folder
from gpubench.workflows.hosts.remote import Remote

_OLDEST_GLIBC_MINOR = 17


def provide(remote: Remote, oldest_cmake: str) -> None:
    host = remote.call(FIND_BUILD_TOOLS, ToolsWanted(remote.site, tools_for_cmake(oldest_cmake)))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "gpubench" / "wheels" / f"{host.machine}-{host.glibc or 'musl'}"
    for tool in host.tools:
        remote.emit(Progress(f"getting {tool.name} for {remote.host.name}"))
        wheel = _kept(folder, tool) or _download(folder, tool, host, remote.host.name)
        remote.call(INSTALL_BUILD_TOOL, ToolWheel(tool, wheel.read_bytes()))
        lack = f"{remote.host.name} has no {tool.name} {tool.oldest} or newer"
        remote.emit(Note(f"{lack}, so it was sent {tool.name} {_version(wheel)}"))


def _version(wheel: Path) -> str:
    return wheel.name.split("-")[1]


def _kept(folder: Path, tool: BuildTool) -> Path | None:
    """From an earlier download, so that another host needs no network."""
    wheels = (wheel for wheel in folder.glob(f"{tool.name}-*.whl") if zipfile.is_zipfile(wheel))
    return next((w for w in wheels if version_key(_version(w)) >= version_key(tool.oldest)), None)


def _download(folder: Path, tool: BuildTool, host: ToolsLacking, host_name: str) -> Path:
    """pip knows the user's index, proxy and certificates."""
    options = ["--no-deps", "--only-binary=:all:", "--no-input", "--retries=1", "--quiet"]
    options += [f"--platform={platform}_{host.machine}" for platform in _platforms(host.glibc)]
    with scratch_folder(folder) as scratch:
        pip = [sys.executable, "-Pm", "pip", "download", "--disable-pip-version-check", *options]
        command = [*pip, "--dest", str(scratch), f"{tool.name}>={tool.oldest}"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        for wheel in scratch.glob("*.whl") if not done.returncode else ():
            return wheel.replace(folder / wheel.name)
    raise HostError(
        f"{host_name} has no {tool.name} {tool.oldest} or newer, and pip could not fetch one here",
        evidence=done.stderr.strip()[-2000:],
        fix=f"go online once, or check pip's index; or put {tool.name}'s wheel for Linux on"
        f" {host.machine} in {folder}; or install {tool.name} on the host",
    )


def _platforms(glibc: str) -> list[str]:
    if not glibc:
        return ["musllinux_1_2", "musllinux_1_1"]
    minors = range(version_key(glibc)[1], _OLDEST_GLIBC_MINOR - 1, -1)
    return [*(f"manylinux_2_{minor}" for minor in minors), "manylinux2014"]

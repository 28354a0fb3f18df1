"""Puts `intercept` in the place of the container clients, for one launch."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from gpubench.agent.process.helpers import agent_command
from gpubench.agent.servers.containers.command_line import CLIENTS

_INTERCEPT = "gpubench.agent.servers.containers.intercept:intercept"
_FULL_PATH = re.compile(rf"(?<![^\s;&|(=\"'])/[\w./+-]*/(?:{'|'.join(CLIENTS)})(?![^\s;\"'])")


def folder_of(launch: Path) -> Path:
    return launch / "clients"


def path_line(launch: Path) -> str:
    """For the launch's script. A client that the host lacks must not seem to be there."""
    folder = shlex.quote(str(folder_of(launch)))
    found = f"if type -P $client >/dev/null; then PATH={folder}/$client:$PATH; fi"
    return f"for client in {' '.join(CLIENTS)}; do {found}; done  # to learn of its containers"


def in_place_of_full_paths(program: Sequence[str], launch: Path) -> list[str]:
    """A client that the recipe names by its full path would pass the PATH by."""
    stubs = {path: str(_stub_of(path, launch)) for path in _full_paths(program, launch)}
    return [_FULL_PATH.sub(lambda path: stubs.get(path[0], path[0]), word) for word in program]


def write(program: Sequence[str], launch: Path) -> None:
    stubs = {_stub_of(path, launch): path for path in _full_paths(program, launch)}
    for client in CLIENTS:
        names = [client, "sudo"] if shutil.which("sudo") else [client]
        stubs.update((folder_of(launch) / client / name, name) for name in names)
    for stub, name in stubs.items():
        command = agent_command(_INTERCEPT, str(launch), name)
        stub.parent.mkdir(parents=True, exist_ok=True)
        stub.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'))
        stub.chmod(0o700)


def _full_paths(program: Sequence[str], launch: Path) -> list[str]:
    """Not behind sudo, which has a stub of its own, and would run this one as root."""
    text = " ".join(program)
    if re.search(r"\bsudo\b", text) or shlex.quote(str(launch)) != str(launch):
        return []
    return [path for path in _FULL_PATH.findall(text) if shutil.which(path)]


def _stub_of(path: str, launch: Path) -> Path:
    return folder_of(launch) / f"full{path}"

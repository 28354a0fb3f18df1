"""Lets targets that define the same name, such as a kernel `naive`, share one library.

Each target keeps its own definition, under a name of its own. A linker that was told to accept
them all would have every target call the first.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpubench.agent.process import commands
from gpubench.contract.errors import HostError

# As nm writes them. Weak ones, such as inline functions, are meant to be shared.
_DEFINED = "BDRT"


def separated(
    objects: Sequence[Path], owners: Sequence[str], folder: Path, env: Mapping[str, str]
) -> tuple[list[Path], str]:
    """The objects to link, some of them copies in `folder`; and a warning of renamed C names."""
    definers = defaultdict(set)
    for path, owner in zip(objects, owners):
        for line in _run(["nm", "-gP", str(path)], env).splitlines():
            name, kind, *_ = line.split()
            if kind in _DEFINED:
                definers[name].add(owner)
    shared = {name: sorted(each) for name, each in definers.items() if len(each) > 1}
    linked = list(objects)
    for number, (path, owner) in enumerate(zip(objects, owners)):
        if names := [name for name, each in shared.items() if owner in each]:
            linked[number], listing = folder / f"{number}.renamed", folder / f"{number}.names"
            listing.write_text("".join(f"{name} {_own(owner, name)}\n" for name in names))
            _run(["objcopy", f"--redefine-syms={listing}", str(path), str(linked[number])], env)
    warnings = (
        f"several targets define {name}, so the library has them as "
        + ", ".join(_own(owner, name) for owner in each)
        for name, each in shared.items()
        if not name.startswith("_")
    )
    return linked, "\n".join(warnings)


def _own(owner: str, name: str) -> str:
    """A C++ name stays one that debuggers can read."""
    target = re.sub(r"\W", "_", owner)
    return f"{name}.{target}" if name.startswith("_Z") else f"{target}_{name}"


def _run(command: Sequence[str], env: Mapping[str, str]) -> str:
    try:
        done = commands.run(command, env, timeout_s=600)
    except OSError as error:
        done = commands.Completed(1, "", str(error))
    if done.returncode:
        fix = "install binutils, which also has the linker"
        raise HostError(f"{command[0]} failed", evidence=done.stderr.strip(), fix=fix)
    return done.stdout

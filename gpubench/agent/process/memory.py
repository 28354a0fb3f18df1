"""How much memory the machine, and a process's cgroups, have left."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Memory(NamedTuple):
    total_bytes: int
    free_bytes: int


def of_machine() -> Memory:
    kib = _figures(Path("/proc/meminfo"))
    return Memory(kib["MemTotal"] << 10, kib["MemAvailable"] << 10)


def room_in_cgroups(membership: str, mount: Path) -> Iterator[int]:
    """Under each limit above a process. Cached files make way, so they count as free."""
    for controller, path in re.findall(r"^\d+:(memory)?:/(.*)", membership, re.MULTILINE):
        limit = "memory.limit_in_bytes" if controller else "memory.max"
        held = ("total_rss", "total_shmem") if controller else ("anon", "shmem")
        for above in (Path(path), *Path(path).parents):
            folder = mount / controller / above
            with suppress(OSError, ValueError):  # a container shows only its own; or it has "max"
                figures = _figures(folder / "memory.stat")
                yield int((folder / limit).read_text()) - sum(figures.get(key, 0) for key in held)


def _figures(file: Path) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"(\w+):? +(\d+)", file.read_text())}

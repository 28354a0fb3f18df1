"""How a benchmark of gpubench itself states its machine, its figures and its verdict."""

import os
import platform
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn


class Target(NamedTuple):
    what: str
    measured: float
    limit: float
    unit: str = ""

    @property
    def met(self) -> bool:
        return self.measured <= self.limit


def print_machine() -> None:
    """Call it first: the load that it shows should be other people's."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"load {os.getloadavg()[0]:.1f}, Python {platform.python_version()}",
        flush=True,
    )


def print_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """In Markdown, ready for docs/."""
    print()
    for cells in (heading, ["---"] * len(heading), *rows):
        print(f"| {' | '.join(cells)} |", flush=True)


def conclude(targets: Sequence[Target]) -> NoReturn:
    """Exits 1 if a target was missed."""
    print_table(
        ("Target", "Measured", "At most", ""),
        [
            (
                t.what,
                f"{t.measured:.3g}{t.unit}",
                f"{t.limit:.3g}{t.unit}",
                "met" if t.met else "MISSED",
            )
            for t in targets
        ],
    )
    sys.exit(0 if all(target.met for target in targets) else 1)

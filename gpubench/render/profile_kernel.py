"""A kernel's main figures from Nsight Compute."""

import re
import shlex

from gpubench.render import words
from gpubench.render.kernel_names import abridged
from gpubench.render.tables import table
from gpubench.render.terminal import Drawing
from gpubench.results.ncu import KernelLaunch
from gpubench.workflows.kernels.profile import Profiled

_HEADINGS = (
    *("kernel", ">time µs", ">SM", ">memory", ">DRAM", ">tensor"),
    *(">L2 hits", ">occupancy", ">registers", ">shared", "main stall"),
)


def draw(profiled: Profiled) -> Drawing:
    if profiled.reports and profiled.cases:
        yield f"\ncase {'; '.join(profiled.cases)}"
    for report in profiled.reports:
        names = abridged(map(_name, report.launches))
        yield table(_HEADINGS, ((names[_name(each)], *_row(each)) for each in report.launches))
        yield f"the full report: ncu-ui {shlex.quote(report.path)}"
    yield from (f"warning: {text}" for host in profiled.run.hosts for text in host.warnings)
    yield f"stored as run {profiled.run.id}"


def _row(launch: KernelLaunch) -> tuple[str, ...]:
    shares = (launch.compute, launch.memory, launch.dram, launch.tensor)
    return (
        words.significant(launch.time_us),
        *("" if s is None else f"{s:.0%}" for s in (*shares, launch.l2_hit_rate, launch.occupancy)),
        "" if launch.registers is None else str(launch.registers),
        "" if launch.shared_bytes is None else words.size(launch.shared_bytes),
        launch.main_stall,
    )


def _name(launch: KernelLaunch) -> str:
    """Without its parameters."""
    name, depth = re.sub(r"^void |<?unnamed>::", "", launch.kernel), 0
    for at in reversed(range(len(name))):
        depth += (name[at] == ")") - (name[at] == "(")
        if not depth:
            return name[:at] if name.endswith(")") else name
    return name

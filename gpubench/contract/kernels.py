"""What the laptop asks of a job on kernels, and the events that answer it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple, Optional

from gpubench.contract import legacy
from gpubench.contract.build import BuildSettings, Revision
from gpubench.contract.codec import event, upgraded
from gpubench.contract.gpus import Clocks, Gpu, GpuPolicy, Sharing
from gpubench.contract.toolchain import Toolchain

Goal = Literal["build", "test", "bench", "profile"]
ProgramStatus = Literal["passed", "failed", "skipped"]

DEFAULT_TIMEOUT_S = 600.0
DEFAULT_PROCESSES = 5
WORKING_TREE = "working tree"  # the label of the revision that is in the editor

# In a profiled program's output folder.
PROFILE_REPORT, PROFILE_FIGURES = "profile.ncu-rep", "profile.csv"

# For a bench without the harness: the method of its figures, and the variant if it names none.
REPORTED, SOLE_VARIANT = "reported", "time"


class RunSettings(NamedTuple):
    cases: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    processes: Optional[int] = None
    timeout_s: Optional[float] = None  # overrides each program's own
    when_idle: bool = False
    patience_s: float = 60.0  # for a quiet moment, before a program that cannot be paced
    sanitizer: str = ""  # one of compute-sanitizer's tools
    force: bool = False  # profile even on a shared card
    seed: Optional[int] = None  # of the harness's fresh inputs; None: another in each process


class KernelPlan(NamedTuple):
    goal: Goal
    revisions: tuple[Revision, ...]
    building: BuildSettings = BuildSettings()
    gpu: GpuPolicy = GpuPolicy()
    running: RunSettings = RunSettings()
    labels: tuple[str, ...] = ()  # of the revisions, if there are several


@event
class Equipped(NamedTuple):
    """Before anything is built."""

    hostname: str
    toolchain: Optional[Toolchain]  # None on a host without nvcc, if nothing needs it
    archs: tuple[str, ...]


@event
class Placed(NamedTuple):
    """Before anything is run, and again if a neighbour arrives. `gpu` is None without one."""

    gpu: Optional[Gpu] = None
    driver: str = ""
    shared: bool = False
    sharing: Optional[Sharing] = None


@event
class Began(NamedTuple):
    """One process of a test or bench. Later events refer to it as `program`."""

    program: int
    tree: str
    target: str
    name: str
    kind: Literal["test", "bench"]
    process: int = 0
    processes: int = 1
    revision: int = 0  # its place in the plan
    label: str = ""

    @property
    def file_name(self) -> str:
        """Of its log and of its output folder."""
        return f"{self.program:03}-" + re.sub(r"[^\w.=-]+", "_", self.name)[-100:]


@event
class Reported(NamedTuple):
    """A line from the harness, or one of that shape made from `rows`.

    See docs/reference/harness.md.
    """

    program: int
    report: dict[str, Any]


@event
class Delivered(NamedTuple):
    """The JSON that nvbench or Google Benchmark wrote, and the filters to apply to it."""

    program: int
    content: str
    cases: tuple[str, ...] = ()
    variant: str = SOLE_VARIANT
    case: str = ""  # goes before the name of each


class ResultDoubts(NamedTuple):
    case: str
    variant: str
    warnings: tuple[str, ...]


@event
@upgraded(legacy.with_caveats)
class Ended(NamedTuple):
    program: int
    status: ProgramStatus
    reason: str = ""
    seconds: float = 0.0
    reused: bool = False  # only in journals of 0.1.0: a test that had passed before was not run
    clocks: Optional[Clocks] = None
    warnings: tuple[str, ...] = ()  # doubts about every figure of this process
    discarded: bool = False  # it is run again, and what it reported does not count
    caveats: tuple[str, ...] = ()  # of those warnings; see caveats.py
    doubts: tuple[ResultDoubts, ...] = ()  # about single figures


def selects(patterns: Sequence[str], name: str) -> bool:
    """As the harness filters: a pattern matches the name, or each of its words a word of it."""
    return not patterns or any(
        _matches(pattern, name)
        or all(any(_matches(part, word) for word in name.split()) for part in pattern.split())
        for pattern in patterns
    )


def _matches(pattern: str, text: str) -> bool:
    return pattern == text or fnmatchcase(text, pattern)

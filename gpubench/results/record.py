"""`run.json`. A run nests host, revision, process, case, variant and samples.

This is a stored format, and so are the agent's types that it holds. Fields with defaults may be
added; any other change needs a new `FORMAT` and a migration.
"""

from typing import Any, Literal, NamedTuple

from gpubench.agent.build.nvcc_output import Kernel
from gpubench.agent.build.toolchain import Toolchain
from gpubench.agent.errors import Problem
from gpubench.agent.gpus.smi import Gpu
from gpubench.agent.kernels.plan import Clocks, Status

FORMAT = 1

RunStatus = Literal["passed", "failed", "skipped", "stopped", "interrupted"]


class Variant(NamedTuple):
    """One variant of a case, as one process found it. It has samples only if its check passed."""

    name: str  # empty for what befell the case as a whole
    status: Status
    reason: str = ""
    baseline: bool = False
    on: str = ""  # gpu or cpu, where that is known
    method: str = ""
    error: float | None = None
    tolerance: float | None = None
    bytes: float | None = None
    flops: float | None = None
    samples_us: tuple[float, ...] = ()
    warnings: tuple[str, ...] = ()


class Case(NamedTuple):
    name: str
    params: dict[str, Any]
    variants: tuple[Variant, ...]


class Process(NamedTuple):
    name: str
    target: str
    kind: Literal["test", "bench"]
    status: Status
    reason: str = ""
    seconds: float = 0.0
    reused: bool = False
    log: str = ""  # from the run's folder; empty if it printed nothing
    clocks: Clocks | None = None
    peak_bytes_per_s: float | None = None
    warnings: tuple[str, ...] = ()
    cases: tuple[Case, ...] = ()


class Revision(NamedTuple):
    label: str
    tree: str
    commit: str = ""
    branch: str = ""
    diff: str = ""  # the file that holds the uncommitted changes; empty if there were none
    flags: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    kernels: tuple[Kernel, ...] = ()
    processes: tuple[Process, ...] = ()


class Host(NamedTuple):
    name: str
    dir: str
    hostname: str = ""
    toolchain: Toolchain | None = None
    archs: tuple[str, ...] = ()
    driver: str = ""
    gpu: Gpu | None = None
    shared: bool = False
    warnings: tuple[str, ...] = ()
    revisions: tuple[Revision, ...] = ()


class Run(NamedTuple):
    id: str
    kind: str
    command: tuple[str, ...]
    version: str  # of gpubench
    started: float  # seconds since 1970
    finished: float | None = None
    status: RunStatus = "interrupted"
    problem: Problem | None = None
    hosts: tuple[Host, ...] = ()


class Origin(NamedTuple):
    """What the laptop knows before a job starts. The host keeps it, for `pull`."""

    run: Run
    files: dict[str, str]  # text by file name, such as diffs

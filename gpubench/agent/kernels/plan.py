"""What the laptop asks of a `build`, `test` or `bench` job, and the events that answer it."""

from typing import Any, Literal, NamedTuple, Optional

from gpubench.agent.build.targets import Building, Revision
from gpubench.agent.build.toolchain import Toolchain
from gpubench.agent.codec import event
from gpubench.agent.gpus.smi import Gpu

Goal = Literal["build", "test", "bench"]
Status = Literal["passed", "failed", "skipped"]

DEFAULT_TIMEOUT_S = 600.0
DEFAULT_PROCESSES = 5


class GpuPolicy(NamedTuple):
    required: bool = True
    permitted: tuple[str, ...] = ()  # nvidia-smi's numbers, or UUIDs; none: any


class Running(NamedTuple):
    cases: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    processes: Optional[int] = None
    timeout_s: Optional[float] = None  # overrides each program's own


class Plan(NamedTuple):
    goal: Goal
    revisions: tuple[Revision, ...]
    building: Building = Building()
    gpu: GpuPolicy = GpuPolicy()
    running: Running = Running()


@event
class Equipped(NamedTuple):
    """Before anything is built."""

    hostname: str
    toolchain: Toolchain
    archs: tuple[str, ...]


@event
class Placed(NamedTuple):
    """Before anything is run. `gpu` is the card as it was found, or None without one."""

    gpu: Optional[Gpu] = None
    driver: str = ""
    shared: bool = False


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


@event
class Reported(NamedTuple):
    """A line from the harness (see docs/harness.md), or one of that shape made from `rows`."""

    program: int
    report: dict[str, Any]


class Clocks(NamedTuple):
    """The SM clock while a program kept the card busy."""

    lowest_mhz: int
    highest_mhz: int
    throttling: tuple[str, ...] = ()


@event
class Ended(NamedTuple):
    program: int
    status: Status
    reason: str = ""
    seconds: float = 0.0
    reused: bool = False  # a test that was not run, because the very same one has passed
    clocks: Optional[Clocks] = None
    warnings: tuple[str, ...] = ()  # doubts about every figure of this process

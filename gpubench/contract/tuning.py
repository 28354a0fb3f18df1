"""A search over a target's compile-time parameters, and the events that tell how it went."""

from typing import Literal, NamedTuple, Optional

from gpubench.contract.build import Kernel
from gpubench.contract.codec import event
from gpubench.contract.kernels import KernelPlan

# The number of the point that stands for the target as it is, with any values that were saved.
TODAY = 0

# Why a point is out. `unfit`: its bench skipped a figure that points are ranked by.
Cause = Literal["unbuilt", "unfit", "failed", "hung"]


class Criterion(NamedTuple):
    """One of the figures whose geometric mean ranks the points."""

    program: str
    case: str
    variant: str


class EarlierPoint(NamedTuple):
    values: dict[str, str]
    costs: tuple[tuple[float, ...], ...]  # by process, then by criterion; none if it is out


class EarlierSearch(NamedTuple):
    """What `--resume` goes on from. Its points keep their order, and are numbered from 1."""

    card: str
    criteria: tuple[Criterion, ...]
    points: tuple[EarlierPoint, ...]
    rate_unit: str = ""


class TuningPlan(NamedTuple):
    kernels: KernelPlan  # a bench of one target
    space: dict[str, tuple[str, ...]]
    budget_s: Optional[float] = None
    earlier: Optional[EarlierSearch] = None


@event
class PointChosen(NamedTuple):
    point: int
    values: dict[str, str]


@event
class PointBuilt(NamedTuple):
    point: int
    kernels: tuple[Kernel, ...]  # of the sources that use a parameter


@event
class PointRuns(NamedTuple):
    """The programs that begin from here on are this point's."""

    point: int
    final: bool


@event
class RankedBy(NamedTuple):
    """Lower costs win. A cost is a time in µs, or with `rate_unit` the inverse of a rate."""

    criteria: tuple[Criterion, ...]
    rate_unit: str = ""


@event
class PointTimed(NamedTuple):
    """For those who watch. The stored figures are worked out from the samples."""

    point: int
    figure: float
    rate_unit: str = ""  # without one, the figure is a time in µs


@event
class RuledOut(NamedTuple):
    point: int
    cause: Cause
    reason: str
    evidence: str = ""


@event
class Confirmed(NamedTuple):
    """No test of it failed, and it has been through all its final processes."""

    point: int


@event
class Outlook(NamedTuple):
    tried: int
    expected: int  # how many points will have been tried in the end
    remaining_s: float

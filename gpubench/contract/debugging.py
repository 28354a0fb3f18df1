"""What the laptop asks of `gpubench debug`, and where a test has crashed."""

from typing import NamedTuple, Optional

from gpubench.contract.codec import event
from gpubench.contract.console import Window
from gpubench.contract.kernels import KernelPlan


class DebugPlan(NamedTuple):
    build: KernelPlan  # of one target, with one test or bench
    name: str
    arguments: tuple[str, ...] = ()  # after the program's own
    window: Optional[Window] = None


@event
class CrashSite(NamedTuple):
    """The innermost line of the project's, as a second run of a test that crashed has found it."""

    program: int
    place: str  # as FILE:LINE
    function: str
    source: str  # that line

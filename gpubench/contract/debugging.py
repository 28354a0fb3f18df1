"""What the laptop asks of `gpubench debug`."""

from typing import NamedTuple, Optional

from gpubench.contract.console import Window
from gpubench.contract.kernels import KernelPlan


class DebugPlan(NamedTuple):
    build: KernelPlan  # of one target, with one test or bench
    name: str
    arguments: tuple[str, ...] = ()  # after the program's own
    window: Optional[Window] = None

"""The single tests of a program that runs many: pytest or ctest."""

from typing import NamedTuple

from gpubench.contract.codec import event
from gpubench.contract.kernels import ProgramStatus


class SuiteTest(NamedTuple):
    name: str
    status: ProgramStatus
    reason: str = ""
    seconds: float = 0.0


@event
class SuiteEnded(NamedTuple):
    program: int
    tests: tuple[SuiteTest, ...]

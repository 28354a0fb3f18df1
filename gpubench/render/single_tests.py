"""The tests inside a run of pytest or ctest. Their names are too long for a table."""

from collections import Counter

from gpubench.contract.kernels import ProgramStatus
from gpubench.contract.suites import SuiteTest
from gpubench.render.terminal import Drawing
from gpubench.results.record import ProcessRecord

_MOST_LINES = 20


def draw_single_tests(process: ProcessRecord, every_test: bool) -> Drawing:
    """Without `every_test`, those that failed, and one line for each reason to skip."""
    if every_test:
        yield from map(_line, process.tests)
        return
    lines = [_line(test) for test in process.tests if test.status == "failed"]
    skipped = [test for test in process.tests if test.status == "skipped"]
    counts = Counter(test.reason for test in skipped)
    for reason, first in {test.reason: test for test in reversed(skipped)}.items():
        more = f" and {counts[reason] - 1:,} more" if counts[reason] > 1 else ""
        lines.append(_line(first._replace(name=first.name + more)))
    yield from lines[:_MOST_LINES]
    if lines[_MOST_LINES:]:
        yield "`gpubench show` lists the rest"


def statuses_of(process: ProcessRecord) -> list[ProgramStatus]:
    """A run of pytest or ctest counts as its tests, and as itself if they do not explain it."""
    statuses = [test.status for test in process.tests]
    return statuses if process.status in statuses else [*statuses, process.status]


def _line(test: SuiteTest) -> str:
    return f"{test.status:7} {test.name}" + (f": {test.reason}" if test.reason else "")

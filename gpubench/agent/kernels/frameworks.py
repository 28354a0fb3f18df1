"""Reads what test frameworks print, since an exit status can say less than they do.

pytest exits 0 when every test was skipped, and a script that calls it may drop its status.
"""

import re
from collections import Counter
from typing import Optional

from gpubench.contract.kernels import ProgramStatus

# The first line of a run, by framework.
_BEGINS = {
    "pytest": re.compile(r"=+ test session starts =+"),
    "GoogleTest": re.compile(r"\[=+\] Running \d+ tests? from .*"),
}
_PYTEST_TOTALS = re.compile(
    r"(?:=+ )?(?P<totals>no tests ran|\d+ (?:failed|passed|skipped|deselected|xfailed|xpassed"
    r"|warnings?|errors?)(?:, \d+ [a-z ]+)*) in [\d.]+s(?: \([\d:]+\))?(?: =+)?"
)
# With -qq these are all that it prints of its tests.
_PYTEST_PROGRESS = re.compile(r"([.sxXFE]+) +\[ *\d+%\]")
_PYTEST_CANNOT_START = re.compile(
    r"ImportError while loading conftest .*|ERROR: (?:usage|file or directory not found): .*"
)
# A frame of the stack that Python prints when a signal kills it.
_PYTEST_CRASHED = re.compile(r'File ".*/_pytest/main\.py", line \d+ in wrap_session')
_PYTEST_GAVE_UP = re.compile(r"!+ _pytest\.outcomes\.Exit: (.*) !+")
_PYTEST_FILE_SKIPS = re.compile("INTERNALERROR> SystemExit: 77")
_UNITTEST_PASSED_ONE = re.compile(r"[sxu]*\.[.sxu]*|.* \.\.\. ok")
_UNITTEST_RAN = re.compile(r"Ran (\d+) tests? in [\d.]+s")
_UNITTEST_TOTALS = re.compile(r"(OK|FAILED|NO TESTS RAN)(?: \((.*)\))?")
_GOOGLETEST_TOTALS = re.compile(r"\[  (PASSED|FAILED)  \] (\d+) tests?(?:\.|, listed below:)")
# Most lines are none of these, and one look costs less than twelve.
_ANY_OF_THEM = re.compile(
    "|".join(
        known.pattern
        for known in (
            *_BEGINS.values(),
            *(_PYTEST_TOTALS, _PYTEST_PROGRESS, _PYTEST_CANNOT_START, _PYTEST_CRASHED),
            *(_PYTEST_GAVE_UP, _PYTEST_FILE_SKIPS, _GOOGLETEST_TOTALS),
            *(_UNITTEST_PASSED_ONE, _UNITTEST_RAN, _UNITTEST_TOTALS),
        )
    )
)

# Exit statuses of pytest. unittest shares the second.
_INTERNAL_ERROR, _NO_TESTS = 3, 5


class Totals:
    """Of all the runs of pytest, unittest and GoogleTest in one program's output."""

    def __init__(self) -> None:
        self._passed = 0
        self._failure = self._skip = self._latest = ""
        self._running = ""  # the framework whose totals are still to come
        self._marks = ""  # pytest's letter for each test, since its last totals
        self._ran: Optional[int] = None
        self._saw_a_pass = False

    def read(self, line: str) -> None:
        if not _ANY_OF_THEM.fullmatch(line):
            return
        for framework, begins in _BEGINS.items():
            if begins.fullmatch(line):
                self._require_totals()
                self._running = framework
        self._read_pytest(line)
        self._read_unittest(line)
        if found := _GOOGLETEST_TOTALS.fullmatch(line):
            failed, count = found[1] == "FAILED", int(found[2])
            self._add(f"GoogleTest: {count} {found[1].lower()}", 0 if failed else count, failed)

    def verdict(self, returncode: int) -> Optional[tuple[ProgramStatus, str]]:
        """None where the exit status says all that is known."""
        if not returncode:
            self._require_totals()
        if marks := self._marks:
            passed, failed = (sum(map(marks.count, letters)) for letters in (".X", "FE"))
            self._add(f"pytest: {failed} failed, {passed} passed", passed, failed)
        if self._failure:
            return "failed", self._failure
        if self._skip and returncode in (0, _INTERNAL_ERROR):
            return "skipped", self._skip
        if self._latest and not self._passed and returncode in (0, _NO_TESTS):
            return "skipped", self._latest
        return None

    def _read_pytest(self, line: str) -> None:
        if found := _PYTEST_TOTALS.fullmatch(line):
            counts = Counter({word: int(n) for n, word in re.findall(r"(\d+) (\w+)", line)})
            failed = counts["failed"] + counts["error"] + counts["errors"]
            self._add(f"pytest: {found['totals']}", counts["passed"] + counts["xpassed"], failed)
            self._marks = ""
        elif found := _PYTEST_PROGRESS.fullmatch(line):
            self._marks += found[1]
        elif _PYTEST_CANNOT_START.fullmatch(line):
            self._fail(f"pytest could not start: {line[:200]}")
        elif _PYTEST_CRASHED.fullmatch(line):
            self._fail("pytest crashed")
        elif found := _PYTEST_GAVE_UP.fullmatch(line):
            self._skip = f"pytest was told to stop early: {found[1][:200]}"
        elif _PYTEST_FILE_SKIPS.fullmatch(line):
            self._skip = "it exited with status 77 as pytest imported it"

    def _read_unittest(self, line: str) -> None:
        if _UNITTEST_PASSED_ONE.fullmatch(line):
            self._saw_a_pass = True
        elif found := _UNITTEST_RAN.fullmatch(line):
            self._ran = int(found[1])
        elif self._ran is not None and (found := _UNITTEST_TOTALS.fullmatch(line)):
            # A class that is skipped as a whole is among the skips, but not among those that ran.
            left_out = re.findall(r"(?:skipped|expected failures)=(\d+)", line)
            passed = max(self._ran and self._saw_a_pass, self._ran - sum(map(int, left_out)))
            self._add(f"unittest ran {self._ran}: {line}", passed, found[1] == "FAILED")
            self._ran, self._saw_a_pass = None, False

    def _require_totals(self) -> None:
        if self._running:
            self._fail(f"{self._running} ended before it had run all its tests")

    def _add(self, text: str, passed: int, failed: int) -> None:
        self._latest, self._running = text, ""
        self._passed += passed
        if failed:
            self._fail(text)

    def _fail(self, reason: str) -> None:
        self._failure = self._failure or reason

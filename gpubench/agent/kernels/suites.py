"""Each test's result in a run of pytest or ctest, from the JUnit file that both can write."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gpubench.agent.kernels.frameworks import Totals
from gpubench.contract.events import Emit
from gpubench.contract.kernels import Ended, ProgramStatus
from gpubench.contract.suites import SuiteEnded, SuiteTest

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_REPORT = "gpubench-junit.xml"
_LONGEST_REASON = 300
_MOST_OUTPUT = str(1 << 20)
# ctest's JUnit file may leave out why a test failed. It prints a pattern that decided as the test
# ends, and a crash or a time limit in its summary. "Failed" there is only an exit status.
_CTEST_PATTERN = re.compile(r"\s*\d+/\d+ Test +#\d+: (.+?) \.*\*\*\*Failed  (.+?)\. Regex=")
_CTEST_SUMMARY = re.compile(r"\s*\d+ - (.+) \((?!Failed\))([^()]+)\)")


def arguments(framework: str, out: Path) -> tuple[str, ...]:
    if framework == "pytest":
        # At any other verbosity, which a project may configure, the totals can be missing.
        return (f"--junitxml={out / _REPORT}", "-o", "junit_family=xunit1", "--verbosity=0")
    if framework == "ctest":
        sizes = ("--test-output-size-passed", _MOST_OUTPUT, "--test-output-size-failed")
        return ("--output-junit", str(out / _REPORT), *sizes, _MOST_OUTPUT)
    return ()


def ctest_causes(line: str) -> dict[str, str]:
    """Why a test failed, by its name, if this line of ctest's says so."""
    found = _CTEST_PATTERN.match(line) or _CTEST_SUMMARY.match(line)
    return {found[1]: found[2]} if found else {}


def reported(
    emit: Emit, framework: str, out: Path, ended: Ended, causes: Mapping[str, str]
) -> Ended:
    """Journals the tests. Returns how the program ended, in the light of them."""
    tests = _take_tests(framework, out, causes) if framework else ()
    if tests:
        emit(SuiteEnded(ended.program, tests))
    if framework != "ctest":
        return ended
    status, reason = _ctest_verdict(tests, ended.status, ended.reason)
    return ended._replace(status=status, reason=reason)


def _take_tests(framework: str, out: Path, causes: Mapping[str, str]) -> tuple[SuiteTest, ...]:
    """None if it ended before it wrote them, which its verdict says."""
    from xml.etree import ElementTree

    try:
        cases = ElementTree.parse(out / _REPORT).iter("testcase")
    except (OSError, ElementTree.ParseError):
        return ()
    finally:
        (out / _REPORT).unlink(missing_ok=True)
    read = partial(_of_ctest, causes) if framework == "ctest" else _of_pytest
    return tuple(read(case)._replace(seconds=float(case.get("time") or 0)) for case in cases)


def _ctest_verdict(
    tests: Sequence[SuiteTest], status: ProgramStatus, reason: str
) -> tuple[ProgramStatus, str]:
    """Given the verdict on its exit status, which is 0 also when no test ran."""
    counts = Counter(test.status for test in tests)
    totals = "ctest: " + ", ".join(f"{count} {word}" for word, count in sorted(counts.items()))
    if counts["failed"]:
        return "failed", totals
    if status == "passed" and not counts["passed"]:
        return "skipped", totals if tests else "ctest found no tests"
    return status, reason


def _of_pytest(case: "Element") -> SuiteTest:
    """Under the name that selects it on pytest's command line."""
    file, owner, name = (case.get(key, "") for key in ("file", "classname", "name"))
    module = file.removesuffix(".py").replace("/", ".")
    if not owner:  # a whole file, which was skipped or could not be imported
        name = file or name
    elif f"{owner}.".startswith(f"{module}."):
        name = "::".join([file, *owner.removeprefix(module).split(".")[1:], name])
    else:  # inherited from another file
        name = f"{owner}::{name}"
    for part in case:
        if part.tag in ("failure", "error", "skipped"):
            reason = (part.get("message") or "") if owner else _last_line(part.text or "")
            status: ProgramStatus = "skipped" if part.tag == "skipped" else "failed"
            return SuiteTest(name, status, reason.strip().partition("\n")[0][:_LONGEST_REASON])
    return SuiteTest(name, "passed")


def _of_ctest(causes: Mapping[str, str], case: "Element") -> SuiteTest:
    name, state, output = case.get("name", ""), case.get("status"), case.findtext("system-out", "")
    message = next((part.get("message", "") for part in case if part.get("message")), "")
    if state == "disabled":
        return SuiteTest(name, "skipped", "disabled")
    if state == "notrun":  # as is a test whose program is missing
        if message.startswith("SKIP_"):
            return SuiteTest(name, "skipped", _last_line(output))
        return SuiteTest(name, "failed", message)
    if state != "run":
        reason = ", after: ".join(filter(None, (causes.get(name), _last_line(output))))
        return SuiteTest(name, "failed", reason or message)
    totals = Totals()  # GoogleTest exits 0 when it has skipped every test
    for line in output.splitlines():
        totals.read(line.strip())
    status, reason = totals.verdict(0) or ("passed", "")
    return SuiteTest(name, status, reason) if status == "skipped" else SuiteTest(name, "passed")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()[:_LONGEST_REASON]

"""Finds the source line at which a test crashed, by running it again under gdb or the sanitizer.

Only then is it built with line information, so a test that does not crash pays nothing for this.
"""

import copy
import os
import re
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.agent.build.builder import building
from gpubench.agent.build.insight import with_insight
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels.ctest_commands import single_tests
from gpubench.agent.kernels.programs import Invocation
from gpubench.agent.kernels.suites import ctest_causes
from gpubench.agent.kernels.tools import Repeat, Sanitizer, Tool, of_the_toolkit
from gpubench.agent.tree.snapshots import Snapshot
from gpubench.contract.arch import Arch
from gpubench.contract.build import LIBRARY
from gpubench.contract.debugging import CrashSite
from gpubench.contract.errors import Failed
from gpubench.contract.events import Note, Progress
from gpubench.contract.gpus import Sharing
from gpubench.contract.kernels import Ended, KernelPlan
from gpubench.contract.manifest import Manifest
from gpubench.contract.places import tree_path
from gpubench.contract.toolchain import Toolchain, find_tool

_MOST = 3  # in one job: one fault may crash a test for each of a hundred files

_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)
# CUDA's words and names for the faults of a kernel.
_DEVICE_FAULT = re.compile(
    r"illegal (memory access|instruction) was encountered|misaligned address"
    r"|unspecified launch failure|device-side assert triggered"
    r"|cudaError(Illegal(Address|Instruction)|MisalignedAddress|LaunchFailure|Assert)"
)
_CTEST_CRASHES = ("SEGFAULT", "ILLEGAL", "NUMERICAL", "Subprocess aborted", "Bus error")

_BACKTRACE = "<gpubench-backtrace>"
_GDB_COMMANDS = (
    "set width 0",
    "set print frame-arguments none",
    "set disable-randomization off",
    "handle all nostop noprint pass",
    "handle SIGSEGV SIGBUS SIGFPE SIGILL SIGABRT stop print",
    "run",
    rf"echo \n{_BACKTRACE}\n",
    "backtrace 100",
    "info line *$pc",
)
_GDB = ("-nx", "-batch", *(word for line in _GDB_COMMANDS for word in ("-ex", line)), "--args")
_MEMCHECK = ("--print-limit", "1", "--report-api-errors", "no", "--show-backtrace", "device")

_GDB_FRAME = re.compile(
    r"^#\d+ +(?:0x\w+ in )?(?P<function>.*) \(.*\) at (?P<path>.+):(?P<line>\d+)$", re.MULTILINE
)
_GDB_LINE = re.compile(r'^Line (?P<line>\d+) of "(?P<path>.+)" starts at address', re.MULTILINE)
_SANITIZER_FRAME = re.compile(
    r"^=+ +(?:at|Device Frame:) *(?P<function>.*?)(?:\+0x\w+)? in (?P<path>.+?):(?P<line>\d+)",
    re.MULTILINE,
)


class _Frame(NamedTuple):
    path: str
    line: int
    function: str


def _frames(output: str, on_device: bool) -> Iterator[_Frame]:
    """The innermost first. Those without a source line are left out."""
    text = output if on_device else output.rpartition(_BACKTRACE)[2]
    found = (_SANITIZER_FRAME if on_device else _GDB_FRAME).finditer(text)
    frames = [_Frame(each["path"], int(each["line"]), each["function"]) for each in found]
    # At the first instruction of an inlined function, gdb shows only its caller.
    if frames and not on_device and (exact := _GDB_LINE.search(text)):
        inlined = _Frame(
            exact["path"], int(exact["line"]), f"code inlined into {frames[0].function}"
        )
        if (inlined.path, inlined.line) != (frames[0].path, frames[0].line):
            yield inlined
    yield from frames


class CrashFinder(Tool):
    """The program runs as it is, and is looked into only after it has crashed."""

    def __init__(
        self, job: Job, plan: KernelPlan, toolchain: Optional[Toolchain], archs: list[Arch]
    ) -> None:
        self._job, self._plan, self._toolchain, self._archs = job, plan, toolchain, archs
        self._left = _MOST
        self._on_device = False
        self._returncode: Optional[int] = None  # None if it was cut off, as at its time limit
        self._in_ctest = ""

    def command(self, out: Path, harnessed: bool) -> tuple[str, ...]:
        self._on_device, self._returncode, self._in_ctest = False, None, ""
        return ()

    def says(self, line: str) -> bool:
        self._on_device = self._on_device or bool(_DEVICE_FAULT.search(line))
        crashed = (name for name, cause in ctest_causes(line).items() if cause in _CTEST_CRASHES)
        self._in_ctest = self._in_ctest or next(crashed, "")
        return False

    def fault(self, returncode: int, out: Path) -> str:
        self._returncode = returncode
        return ""

    def look_into(
        self, test: Invocation, ended: Ended, sharing: Optional[Sharing], repeat: Repeat
    ) -> None:
        if self._returncode is None:
            return
        if self._in_ctest and test.program.framework == "ctest":
            name = f"{test.target.name}/{self._in_ctest}"
            test = next((each for each in single_tests(test) if each.name == name), test)
        elif not (self._on_device or -self._returncode in _SIGNALS):
            return
        if self._left:
            self._left -= 1
            try:
                self._job.emit(self._site(test, ended.program, self._again(test, sharing, repeat)))
            except Failed as error:
                self._job.emit(Note(f"the line at which {test.name} crashed is unknown: {error}"))

    def _again(self, test: Invocation, sharing: Optional[Sharing], repeat: Repeat) -> str:
        if sharing and (self._on_device or sharing.mps or not test.harnessed):
            way = "`test --sanitize`" if self._on_device else "`debug --force`"
            raise Failed(f"it is not run again on a shared GPU, unless you ask with {way}")
        if self._on_device:
            name, tool = Sanitizer.name, of_the_toolkit(self._job, self._toolchain, Sanitizer.name)
        else:
            found = (find_tool(each, self._job.site, self._job.env) for each in ("gdb", "cuda-gdb"))
            name, tool = "gdb", next(filter(None, found), None)
        if not tool:
            raise Failed(f"the host has no {name}")
        self._job.emit(Note(f"running {test.name} again under {name}, to find the line"))
        test = self._with_lines(test)
        self._job.emit(Progress("looking for the line"))
        options = _MEMCHECK if self._on_device else _GDB
        return repeat(test._replace(command=(tool, *options, *test.command)))

    def _with_lines(self, test: Invocation) -> Invocation:
        """Apart from the job's own programs, and out of its record, which is of what it tested."""
        binary, loads_library = test.program.binary, test.target.has_scripts
        if test.target.has_own_build or not (self._toolchain and (binary or loads_library)):
            return test
        revision = self._plan.revisions[test.revision]
        binaries = tuple(each for each in test.target.binaries if each.name == binary)
        target = test.target._replace(binaries=binaries, tests=(), benches=())
        revision = revision._replace(targets=(target,), library=() if binary else revision.library)
        quiet = copy.copy(self._job)
        quiet.emit = lambda event: self._job.emit(event) if isinstance(event, Progress) else None
        settings = self._plan.building._replace(rebuild=False)
        with building(quiet, test.tree, self._toolchain, self._archs, settings) as builder:
            into = self._job.folder.bin / "with-lines"
            products = builder.run(with_insight(revision, "crash", self._archs), into)
        if binary:
            return test._replace(command=(str(products[binary].path), *test.command[1:]))
        library = {"GPUBENCH_LIB": str(products[LIBRARY].path)} if LIBRARY in products else {}
        return test._replace(env={**test.env, **library})

    def _site(self, test: Invocation, program: int, output: str) -> CrashSite:
        snapshot = Snapshot(self._job.site.state, test.tree)
        files, mirror = snapshot.require(), os.path.realpath(self._job.site.mirror)
        for path, line, function in _frames(output, self._on_device):
            if file := tree_path(path, files, mirror) or _by_name(path, files, test):
                source = _line_of(snapshot.path / file, line)
                return CrashSite(program, f"{file}:{line}", function, source)
        before, _, backtrace = output.rpartition(_BACKTRACE)
        innermost = [line for line in backtrace.splitlines() if line.startswith("#0")]
        last = " ".join(innermost or (before or backtrace).strip().splitlines()[-1:])
        said = " ".join(last.split())[:300]
        flag = "-lineinfo" if self._on_device else "-g"
        hint = f" (does its own build pass {flag}?)" if test.target.has_own_build else ""
        raise Failed(f"the second run stopped at no line of the project's{hint}; it says: {said}")


def _by_name(path: str, files: Manifest, test: Invocation) -> str:
    """The sanitizer leaves out the folders. Of several such files, the target's own is meant."""
    found = [file for file in files if file.endswith(f"/{path}")]
    folders = {os.path.dirname(source) for source in test.target.sources}
    near = [file for file in found if os.path.dirname(file) in folders] or found
    return near[0] if len(near) == 1 else ""


def _line_of(path: Path, number: int) -> str:
    lines = path.read_bytes().split(b"\n")[number - 1 : number]
    return b"".join(lines).decode(errors="replace").strip()[:200]

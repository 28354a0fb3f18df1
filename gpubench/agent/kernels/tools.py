"""Runs a program under one of NVIDIA's tools: compute-sanitizer or Nsight Compute."""

import glob
import os
import re
import shutil
from pathlib import Path
from typing import Callable, Optional

from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels.programs import Invocation
from gpubench.agent.process.commands import output_of
from gpubench.agent.process.exits import signal_of
from gpubench.contract.arch import version_key
from gpubench.contract.errors import HostError
from gpubench.contract.gpus import Sharing
from gpubench.contract.kernels import PROFILE_FIGURES, PROFILE_REPORT, Ended, KernelPlan
from gpubench.contract.toolchain import Toolchain

_FOUND_ERRORS = 86
# A program without the harness marks no range, and may launch kernels without end.
_MOST_LAUNCHES = 10
_SANITIZER_LINE = re.compile(r"={9}( .*(?<!=))?")
# A tool's exit status is its own: compute-sanitizer exits 0 if the program made no CUDA call,
# however that ended. So a shell between the two writes the program's to a file.
_RECORDING_STATUS = ("/bin/sh", "-c", '"$@"; status=$?; echo $status >"$0"; exit $status')

# Runs a program on the job's card, outside its results, and returns the end of its output.
Repeat = Callable[[Invocation], str]


class Tool:
    """No tool: the program runs as it is."""

    name = ""
    distorts_times = False

    def command(self, out: Path, harnessed: bool) -> tuple[str, ...]:
        """What goes before the program's own command."""
        return ()

    def says(self, line: str) -> bool:
        """Whether a line of output is the tool's. Each is shown here, once."""
        return False

    def fault(self, returncode: int, out: Path) -> str:
        """Afterwards: why the tool fails the program, if it does."""
        return ""

    def program_returncode(self, returncode: int) -> Optional[int]:
        """Given the tool's. None if the program did not run to its end."""
        return returncode

    def look_into(
        self, test: Invocation, ended: Ended, sharing: Optional[Sharing], repeat: Repeat
    ) -> None:
        """After a test has failed: journals whatever more it can find out."""


class _Wrapper(Tool):
    """A tool that starts the program, and says what it finds among the program's output."""

    def __init__(self, job: Job, program: str) -> None:
        self._job, self._program = job, program
        self._status_file = job.folder.out.with_name("status-under-tool")
        self._finding = ""

    def command(self, out: Path, harnessed: bool) -> tuple[str, ...]:
        self._finding = ""
        self._status_file.unlink(missing_ok=True)
        options = (*self._options(out, harnessed), "--target-processes", "all")
        return (self._program, *options, *_RECORDING_STATUS, str(self._status_file))

    def program_returncode(self, returncode: int) -> Optional[int]:
        try:
            status = int(self._status_file.read_text())
        except (OSError, ValueError):
            return None
        killer = signal_of(status)
        return -killer if killer else status or returncode

    def _options(self, out: Path, harnessed: bool) -> tuple[str, ...]:
        raise NotImplementedError


class Sanitizer(_Wrapper):
    name = "compute-sanitizer"

    def __init__(self, job: Job, program: str, check: str) -> None:
        super().__init__(job, program)
        self._check = check

    def _options(self, out: Path, harnessed: bool) -> tuple[str, ...]:
        return (
            *("--tool", self._check, "--error-exitcode", str(_FOUND_ERRORS), "--print-limit", "20"),
            # A test may need no GPU, or provoke an API error on purpose.
            *("--require-cuda-init", "no", "--report-api-errors", "no"),
        )

    def says(self, line: str) -> bool:
        text = line.removeprefix("=========").strip()
        # pytest draws rules of the same sign, but longer or on both sides.
        if not _SANITIZER_LINE.fullmatch(line):
            return False
        if text != "COMPUTE-SANITIZER":
            self._finding = self._finding or text
        return True

    def fault(self, returncode: int, out: Path) -> str:
        return f"{self._check}: {self._finding}" if returncode == _FOUND_ERRORS else ""


class NsightCompute(_Wrapper):
    name = "Nsight Compute"
    distorts_times = True

    def _options(self, out: Path, harnessed: bool) -> tuple[str, ...]:
        scope = ("--profile-from-start", "off")
        # In the report's name, % begins a macro.
        report = str(out / PROFILE_REPORT).replace("%", "%%")
        return (
            *("--clock-control", "none", "--set", "full", "--import-source", "yes"),
            *(scope if harnessed else ("--launch-count", str(_MOST_LAUNCHES))),
            *("--export", report),
        )

    def says(self, line: str) -> bool:
        if line.startswith("==ERROR==") and "The application returned" not in line:
            self._finding = self._finding or line.removeprefix("==ERROR==").strip()
        return line.startswith(("==PROF==", "==WARNING==", "==ERROR=="))

    def fault(self, returncode: int, out: Path) -> str:
        if "ERR_NVGPUCTRPERM" in self._finding:
            raise HostError(
                "the driver lets only administrators read the GPU's performance counters",
                where=self._job.site.name,
                evidence=self._finding,
                fix="have the nvidia module loaded with NVreg_RestrictProfilingToAdminUsers=0,"
                " or run as root; a container also needs --cap-add SYS_ADMIN",
            )
        if self._finding or self.program_returncode(returncode) != 0:
            return self._finding and f"Nsight Compute: {self._finding}"
        report = out / PROFILE_REPORT
        if not report.exists():
            return "it launched no kernel to profile"
        export = ("--import", str(report), "--csv", "--page", "raw", "--print-units", "base")
        figures = output_of([self._program, *export], {**self._job.env, "LC_ALL": "C"})
        (out / PROFILE_FIGURES).write_bytes(os.fsencode(figures))
        return "" if figures else "Nsight Compute cannot read its own report"


def tool_for(job: Job, plan: KernelPlan, toolchain: Optional[Toolchain]) -> Optional[Tool]:
    """None if the plan asks for neither."""
    if plan.goal == "profile":
        return NsightCompute(job, _require(job, toolchain, "ncu", "Nsight Compute"))
    if check := plan.running.sanitizer:
        return Sanitizer(job, _require(job, toolchain, Sanitizer.name, "the CUDA toolkit"), check)
    return None


def of_the_toolkit(job: Job, toolchain: Optional[Toolchain], name: str) -> Optional[str]:
    """A tool that runs programs must suit the toolkit that built them, so that comes first."""
    elsewhere = glob.glob("/usr/local/cuda*/bin") + glob.glob("/opt/nvidia/nsight-compute/*")
    folders = [os.path.dirname(os.path.realpath(toolchain.nvcc))] if toolchain else []
    folders.append(job.env["PATH"])
    folders += [] if job.site.cuda else sorted(elsewhere, key=version_key, reverse=True)
    return shutil.which(name, path=os.pathsep.join(folders))


def _require(job: Job, toolchain: Optional[Toolchain], name: str, package: str) -> str:
    if found := of_the_toolkit(job, toolchain, name):
        return found
    raise HostError(
        f"{name} was not found",
        where=job.site.name,
        evidence=f"looked beside {toolchain.nvcc if toolchain else 'nvcc'}, and on the PATH",
        fix=f"install {package} in full, or add its folder to the PATH in the host's `setup`",
    )

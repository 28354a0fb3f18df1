"""Reads a program's output and reports as they arrive, and judges the process by them."""

import json
import math
from pathlib import Path
from typing import Any, Optional

from gpubench.agent.gpus.clocks import Period
from gpubench.agent.jobs.streaming import Exit, Lines
from gpubench.agent.kernels.frameworks import Totals
from gpubench.agent.kernels.programs import DELIVERY, Invocation
from gpubench.agent.kernels.suites import ctest_causes
from gpubench.agent.kernels.tools import Tool
from gpubench.agent.process.exits import describe_exit
from gpubench.contract.colours import without_colours
from gpubench.contract.events import Emit
from gpubench.contract.journal import Output
from gpubench.contract.kernels import (
    REPORTED,
    SOLE_VARIANT,
    Delivered,
    ProgramStatus,
    Reported,
    RunSettings,
    selects,
)
from gpubench.contract.rows import TIME, OutputCheck, RowReader

_SKIP = 77


class Reader:
    def __init__(
        self, emit: Emit, number: int, invocation: Invocation, running: RunSettings, tool: Tool
    ) -> None:
        self._emit, self._number, self._running, self._tool = emit, number, running, tool
        self._program, self._is_bench = invocation.program, invocation.kind == "bench"
        self._lines = Lines(self._read_line)
        self.reports = Lines(self._read_report)
        self._last_line = self._fault = ""
        # When each case's variants were being timed, as far as they say.
        self.timed: dict[tuple[str, str], list[Period]] = {}
        # Whether the other processes on the GPU leave gaps, if the program has said so.
        self.gaps_come: Optional[bool] = None
        self.causes: dict[str, str] = {}  # why each of ctest's tests failed
        self._cases_left = 0  # of a bench that has promised to report its progress
        self._on_trial: dict[str, Any] = {}  # the case and variant whose result is still to come
        self._totals = Totals()
        self._check = OutputCheck(self._program)
        self._rows = RowReader(self._program, invocation.name)

    def output(self, text: str) -> None:
        self._emit(Output(self._number, text))
        self._lines(text)

    def verdict(self, end: Exit, out: Path) -> tuple[ProgramStatus, str]:
        self._lines.flush()
        self.reports.flush()
        if self._on_trial and not end.cut_off and end.returncode != _SKIP:
            result = {
                "event": "result",
                "status": "failed",
                "reason": describe_exit(end.returncode),
            }
            self._emit(Reported(self._number, {**self._on_trial, **result}))
        if fault := end.cut_off or self._tool.fault(end.returncode, out) or self._fault:
            return "failed", fault
        returncode = self._tool.program_returncode(end.returncode)
        if returncode is None:
            ending = describe_exit(end.returncode)
            return "failed", f"{self._tool.name} {ending} without running it to its end"
        if self._check.lack and not returncode:
            return "failed", self._check.lack
        if verdict := self._totals.verdict(returncode):
            return verdict
        if returncode == _SKIP:
            return "skipped", self._last_line
        if returncode:
            return "failed", describe_exit(returncode)
        if self._cases_left > 0:
            return "failed", "exited with status 0 before it had finished its cases"
        if self._tool.distorts_times or not self._is_bench:
            return "passed", ""
        if self._program.format:
            return self._deliver(out / DELIVERY)
        if self._rows.lack:
            return "failed", f"{self._rows.lack}; try others with `gpubench bench --read last`"
        if not (self._rows.rows or self.timed):
            return "failed", "it reported no times: use <gpubench/bench.cuh>, or give it `rows`"
        self._report_rows()
        return "passed", ""

    def _deliver(self, path: Path) -> tuple[ProgramStatus, str]:
        if not path.is_file():
            return "failed", f"it wrote no JSON: is it a program of {self._program.format}?"
        content, variant = path.read_text(errors="replace"), self._program.variant or SOLE_VARIANT
        if selects(self._running.variants, variant) or not self._program.variant:
            names = self._running.cases, variant, self._program.case
            self._emit(Delivered(self._number, content, *names))
        return "passed", ""

    def _read_line(self, line: str) -> None:
        line = without_colours(line)
        if self._tool.says(line):
            return
        self._last_line = line.strip()[:500] or self._last_line
        if not self._is_bench:
            self._totals.read(line.strip())
        if self._program.framework == "ctest":
            self.causes |= ctest_causes(line)
        self._check.read(line)
        if self._is_bench:
            self._rows.read(line)
        self._fault = self._fault or self._check.fault or self._rows.fault

    def _report_rows(self) -> None:
        first_variant: dict[str, str] = {}
        for (case, variant), samples in self._rows.samples().items():
            baseline = first_variant.setdefault(case, variant) == variant
            if selects(self._running.cases, case) and selects(self._running.variants, variant):
                report = {"event": "result", "case": case, "variant": variant, "status": "passed"}
                details = {"baseline": baseline, "method": REPORTED}
                figures = {"samples_us": samples.pop(TIME, []), "rates": samples}
                self._emit(Reported(self._number, {**report, **details, **figures}))

    def _count_cases(self, report: dict[str, Any]) -> None:
        if report.get("event") == "start" and report.get("progress") is True:
            self._cases_left = int(report.get("cases", 0))
        elif report.get("event") == "progress":
            self._cases_left -= 1

    def _read_report(self, line: str) -> None:
        try:
            report = json.loads(line, parse_constant=_finite, parse_float=_finite)
            failed = report.get("status") == "failed"
            periods = [(float(start), float(end)) for start, end in report.pop("sampled_s", ())]
            self._count_cases(report)
        except (AttributeError, OverflowError, RecursionError, TypeError, ValueError):
            self._fault = self._fault or f"it wrote a damaged report: {line[:200]}"
            return
        if report.get("event") == "gaps":
            self.gaps_come = bool(report.get("come"))
            return
        if report.get("event") == "trial":
            self._on_trial = report
            return
        if report.get("event") == "result":
            self._on_trial = {}
            subject = str(report.get("case")), str(report.get("variant"))
            self.timed.setdefault(subject, []).extend(periods)
        if self._tool.distorts_times and "estimate_s" in report:
            report["estimate_s"] = None
        self._emit(Reported(self._number, report))
        if failed:
            name = f"{report.get('case', '')} {report.get('variant', '')}".strip()
            self._fault = self._fault or f"{name}: {report.get('reason') or 'the check failed'}"


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number

"""Reads a program's output and reports as they arrive, and judges the process by them."""

import json
import math
import re
from pathlib import Path
from typing import Optional

from gpubench.agent.gpus.clocks import Period
from gpubench.agent.jobs.streaming import Exit, Lines
from gpubench.agent.kernels.frameworks import Totals
from gpubench.agent.kernels.programs import DELIVERY, Invocation
from gpubench.agent.kernels.tools import Tool
from gpubench.agent.process.exits import describe_exit
from gpubench.contract.build import MICROSECONDS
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

_SKIP = 77
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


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
        self._totals = Totals()
        self._rows: dict[tuple[str, str], list[float]] = {}

    def output(self, text: str) -> None:
        self._emit(Output(self._number, text))
        self._lines(text)

    def verdict(self, end: Exit, out: Path) -> tuple[ProgramStatus, str]:
        self._lines.flush()
        self.reports.flush()
        if fault := end.cut_off or self._tool.fault(end.returncode, out) or self._fault:
            return "failed", fault
        returncode = self._tool.program_returncode(end.returncode)
        if returncode is None:
            ending = describe_exit(end.returncode)
            return "failed", f"{self._tool.name} {ending} without running it to its end"
        if verdict := self._totals.verdict(returncode):
            return verdict
        if returncode == _SKIP:
            return "skipped", self._last_line
        if returncode:
            return "failed", describe_exit(returncode)
        if self._tool.distorts_times or not self._is_bench:
            return "passed", ""
        if self._program.format:
            return self._deliver(out / DELIVERY)
        if self._program.rows and not self._rows:
            return "failed", f"no line of its output matches `rows`: {self._program.rows}"
        if not (self._rows or self.timed):
            return "failed", "it reported no times: use <gpubench/bench.cuh>, or give it `rows`"
        self._report_rows()
        return "passed", ""

    def _deliver(self, path: Path) -> tuple[ProgramStatus, str]:
        if not path.is_file():
            return "failed", f"it wrote no JSON: is it a program of {self._program.format}?"
        self._emit(Delivered(self._number, path.read_text(errors="replace"), self._running.cases))
        return "passed", ""

    def _read_line(self, line: str) -> None:
        line = _COLOURS.sub("", line)
        if self._tool.says(line):
            return
        self._last_line = line.strip()[:500] or self._last_line
        if not self._is_bench:
            self._totals.read(line.strip())
        if self._program.fail and re.search(self._program.fail, line):
            self._fault = self._fault or f"its output matches `fail`: {self._last_line}"
        for row in re.finditer(self._program.rows, line) if self._program.rows else ():
            self._read_row({name: text for name, text in row.groupdict().items() if text})

    def _read_row(self, row: dict[str, str]) -> None:
        try:
            time = float(row["time"]) * MICROSECONDS[row.get("unit", self._program.unit)]
        except (KeyError, ValueError):
            time = math.nan
        if 0 < time < math.inf:
            case = row.get("case", self._program.name)
            self._rows.setdefault((case, row.get("variant", SOLE_VARIANT)), []).append(time)
        else:
            self._fault = self._fault or f"`rows` found no positive time in: {self._last_line}"

    def _report_rows(self) -> None:
        first_variant: dict[str, str] = {}
        for (case, variant), samples in self._rows.items():
            baseline = first_variant.setdefault(case, variant) == variant
            if selects(self._running.cases, case) and selects(self._running.variants, variant):
                report = {"event": "result", "case": case, "variant": variant, "status": "passed"}
                details = {"baseline": baseline, "method": REPORTED, "samples_us": samples}
                self._emit(Reported(self._number, {**report, **details}))

    def _read_report(self, line: str) -> None:
        try:
            report = json.loads(line, parse_constant=_finite, parse_float=_finite)
            failed = report.get("status") == "failed"
            periods = [(float(start), float(end)) for start, end in report.pop("sampled_s", ())]
        except (AttributeError, OverflowError, RecursionError, TypeError, ValueError):
            self._fault = self._fault or f"it wrote a damaged report: {line[:200]}"
            return
        if report.get("event") == "gaps":
            self.gaps_come = bool(report.get("come"))
            return
        if report.get("event") == "result":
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

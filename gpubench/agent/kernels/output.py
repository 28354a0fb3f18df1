"""Reads a program's output and reports as they arrive, and judges the process by them."""

import json
import math
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from gpubench.agent.build.targets import MICROSECONDS, Program
from gpubench.agent.events import Emit
from gpubench.agent.jobs.journal import Output
from gpubench.agent.jobs.streaming import Exit, Lines
from gpubench.agent.kernels.plan import Reported, Running, Status
from gpubench.agent.processes import describe_exit

_SKIP = 77
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class Reader:
    def __init__(self, emit: Emit, number: int, program: Program, is_bench: bool) -> None:
        self._emit, self._number, self._program, self._is_bench = emit, number, program, is_bench
        self._lines = Lines(self._read_line)
        self.reports = Lines(self._read_report)
        self._last_line = self._fault = ""
        self._spoke = False
        self._rows: dict[tuple[str, str], list[float]] = {}

    def output(self, text: str) -> None:
        self._emit(Output(self._number, text))
        self._lines(text)

    def verdict(self, end: Exit, running: Running) -> tuple[Status, str]:
        self._lines.flush()
        self.reports.flush()
        if end.cut_off or self._fault:
            return "failed", end.cut_off or self._fault
        if end.returncode == _SKIP:
            return "skipped", self._last_line
        if end.returncode:
            return "failed", describe_exit(end.returncode)
        if self._program.rows and not self._rows:
            return "failed", f"no line of its output matches `rows`: {self._program.rows}"
        if self._is_bench and not (self._rows or self._spoke):
            return "failed", "it reported no times: use <gpubench/bench.cuh>, or give it `rows`"
        self._report_rows(running)
        return "passed", ""

    def _read_line(self, line: str) -> None:
        line = _COLOURS.sub("", line)
        self._last_line = line.strip()[:500] or self._last_line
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
            self._rows.setdefault((case, row.get("variant", "time")), []).append(time)
        else:
            self._fault = self._fault or f"`rows` found no positive time in: {self._last_line}"

    def _report_rows(self, running: Running) -> None:
        first_variant: dict[str, str] = {}
        for (case, variant), samples in self._rows.items():
            baseline = first_variant.setdefault(case, variant) == variant
            if selects(running.cases, case) and selects(running.variants, variant):
                report = {"event": "result", "case": case, "variant": variant, "status": "passed"}
                details = {"baseline": baseline, "method": "reported", "samples_us": samples}
                self._emit(Reported(self._number, {**report, **details}))

    def _read_report(self, line: str) -> None:
        try:
            report = json.loads(line, parse_constant=_refuse)
            failed = report.get("status") == "failed"
        except (AttributeError, ValueError):
            self._fault = self._fault or f"it wrote a damaged report: {line[:200]}"
            return
        self._spoke = True
        self._emit(Reported(self._number, report))
        if failed:
            subject = f"{report.get('case', '')} {report.get('variant', '')}".strip()
            self._fault = self._fault or f"{subject}: {report.get('reason') or 'the check failed'}"


def selects(patterns: Sequence[str], name: str) -> bool:
    """As the harness filters: a pattern matches the name, or each of its words a word of it."""
    return not patterns or any(
        fnmatchcase(name, pattern)
        or all(any(fnmatchcase(w, part) for w in name.split()) for part in pattern.split())
        for pattern in patterns
    )


def _refuse(constant: str) -> Any:
    raise ValueError(constant)

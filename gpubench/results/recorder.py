"""Builds a run's record and logs from its journal, live or long afterwards."""

import os
import shlex
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from gpubench.contract import benchmark_files, codec
from gpubench.contract.build import Built, Defined, Kernel
from gpubench.contract.debugging import CrashSite
from gpubench.contract.errors import BadInput, Failed, Problem
from gpubench.contract.events import Note
from gpubench.contract.journal import Finished, Output
from gpubench.contract.kernels import (
    Began,
    Delivered,
    Ended,
    Equipped,
    Placed,
    Reported,
    ResultDoubts,
)
from gpubench.contract.patches import Patched
from gpubench.contract.suites import SuiteEnded, SuiteTest
from gpubench.results.record import (
    CaseRecord,
    Origin,
    ProcessRecord,
    Run,
    RunStatus,
    VariantRecord,
    status_of,
)

# Beyond these a number is a program's mistake, and what is derived from it could overflow.
_SMALLEST, _LARGEST = 1e-30, 1e30
_TAIL_CHARACTERS = 4000


class Recorder:
    def __init__(self, origin: Origin, folder: Path) -> None:
        self._run, self._host, self._folder = origin.run, origin.run.hosts[0], folder
        self._rerun_options = origin.rerun_options
        self._programs: dict[int, _Program] = {}
        self._kernels: dict[str, list[Kernel]] = {}
        self._defined: list[Defined] = []
        for name, text in origin.files.items():
            (folder / os.path.basename(name)).write_bytes(os.fsencode(text))

    def take(self, event: object) -> None:
        match event:
            case Equipped(hostname, toolchain, archs):
                self._host = self._host._replace(
                    hostname=hostname, toolchain=toolchain, archs=archs
                )
            case Placed():
                self._host = self._host._replace(**event._asdict())
            case Patched(patches):
                self._host = self._host._replace(patches=patches)
            case Note(text, warning=True):
                self._host = self._host._replace(warnings=(*self._host.warnings, text))
            case Built():
                self._kernels.setdefault(event.tree, []).extend(event.sourced_kernels)
            case Defined():
                self._defined.append(event)
            case Began():
                self._programs[event.program] = _Program(
                    event, self._host.shared, self._rerun(event)
                )
            case Output(number, text):
                self._log(self._programs[number].log(text) if number else "logs/build.log", text)
            case CrashSite():
                self._programs[event.program].crashed_at = event.place
            case Reported(number, report):
                self._programs[number].take(report)
            case Delivered():
                self._programs[event.program].take_file(event)
            case SuiteEnded(number, tests):
                self._programs[number].tests = tests
            case Ended(discarded=True):
                del self._programs[event.program]
            case Ended():
                self._programs[event.program].ended = event

    def result(self, finished: Finished) -> Run:
        revisions = tuple(
            revision._replace(
                kernels=tuple(sorted(set(self._kernels.get(revision.tree, ())))),
                defined=tuple(each for each in self._defined if each.revision == number),
                processes=tuple(
                    program.record(finished.problem)
                    for program in self._programs.values()
                    if program.began.revision == number
                ),
            )
            for number, revision in enumerate(self._host.revisions)
        )
        processes = [process for revision in revisions for process in revision.processes]
        problem = finished.problem or self._damage()
        kind = "test" if self._run.kind == "test" else "bench"
        return self._run._replace(
            finished=finished.time,
            status=_status(problem, [p for p in processes if p.kind == kind]),
            problem=problem,
            hosts=(self._host._replace(revisions=revisions),),
        )

    def _rerun(self, began: Began) -> str:
        """No command tests another revision than the working tree."""
        words = ["gpubench", "test", began.name, *self._rerun_options]
        return shlex.join(words) if began.kind == "test" and not began.revision else ""

    def _damage(self) -> Problem | None:
        damaged = next((program for program in self._programs.values() if program.damage), None)
        return Failed(f"{damaged.began.name}: {damaged.damage}").problem if damaged else None

    def _log(self, name: str, text: str) -> None:
        (self._folder / "logs").mkdir(exist_ok=True)
        with (self._folder / name).open("ab") as file:
            file.write(text.encode(errors="surrogateescape"))


def _status(problem: Problem | None, processes: Sequence[ProcessRecord]) -> RunStatus:
    if problem:
        return status_of(problem)
    return "passed" if any(process.status == "passed" for process in processes) else "skipped"


def _with_doubts(case: CaseRecord, doubts: Sequence[ResultDoubts]) -> CaseRecord:
    more = {each.variant: each.warnings for each in doubts if each.case == case.name}
    variants = (v._replace(warnings=v.warnings + more.get(v.name, ())) for v in case.variants)
    return case._replace(variants=tuple(variants))


def _amount(number: float, what: str) -> float:
    if not _SMALLEST < number < _LARGEST:
        raise ValueError(f"{what} is {number:g}")
    return float(number)


class _Program:
    def __init__(self, began: Began, shared: bool, rerun: str) -> None:
        self.began, self._shared, self._rerun = began, shared, rerun
        self.crashed_at = ""
        self.ended: Ended | None = None
        self.damage = ""
        self.tests: tuple[SuiteTest, ...] = ()
        self._log = self._tail = ""
        self._peak: float | None = None
        self._cases: dict[str, CaseRecord] = {}

    def log(self, text: str) -> str:
        """Notes more of its output, and returns the name of its log."""
        self._tail = (self._tail + text)[-_TAIL_CHARACTERS:]
        self._log = f"logs/{self.began.file_name}.log"
        return self._log

    def take(self, report: dict[str, Any]) -> None:
        """Any program can write these lines, so nothing about them is taken on trust."""
        try:
            if report["event"] == "start" and (
                peak := (report["device"] or {}).get("peak_bytes_per_s")
            ):
                self._peak = _amount(peak, "peak_bytes_per_s")
            elif report["event"] == "result":
                self._add(report)
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            self.damage = f"it wrote a damaged report: {error}"

    def take_file(self, delivered: Delivered) -> None:
        try:
            cases = benchmark_files.reports(delivered, self.began.name)
        except BadInput as error:
            self.damage = error.problem.what
            return
        for case, report in cases:
            self._peak = case.peak_bytes_per_s or self._peak
            self.take(report)
            if case.status == "failed":
                self.damage = self.damage or f"{case.name}: {case.reason}"

    def _add(self, report: dict[str, Any]) -> None:
        variant = codec.decode(VariantRecord, {**report, "name": report["variant"]})
        if variant.status != "passed":
            variant = variant._replace(samples_us=(), rates={})
        if not all(variant.rates.values()):
            raise ValueError("a rate has no samples")
        for sample in chain(variant.samples_us, *variant.rates.values()):
            _amount(sample, "a sample")
        for name, number in (("bytes", variant.bytes), ("flops", variant.flops)):
            _amount(number or 1, name)
        blank = {"name": report["case"], "params": report.get("params") or {}, "variants": []}
        case = self._cases.get(report["case"]) or codec.decode(CaseRecord, blank)
        self._cases[case.name] = case._replace(variants=(*case.variants, variant))

    def record(self, problem: Problem | None) -> ProcessRecord:
        cause = f"cut short: {problem.what}" if problem else "cut short"
        ended = self.ended or Ended(self.began.program, "skipped", cause)
        status = "failed" if self.damage else ended.status
        return ProcessRecord(
            self.began.name,
            self.began.target,
            self.began.kind,
            status,
            self.damage or ended.reason,
            ended.seconds,
            ended.reused,
            self._log,
            ended.clocks,
            self._peak,
            ended.warnings,
            tuple(_with_doubts(case, ended.doubts) for case in self._cases.values()),
            shared=self._shared,
            caveats=ended.caveats,
            output_tail=self._tail if status == "failed" else "",
            tests=self.tests,
            crashed_at=self.crashed_at,
            rerun=self._rerun if status == "failed" else "",
        )

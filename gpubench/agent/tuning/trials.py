"""Runs the programs of points, on the job's card and on that card's terms."""

import math
from collections.abc import Mapping, Sequence
from statistics import geometric_mean
from typing import Any, Optional

from gpubench.agent.gpus.lease import Lease
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels.launcher import Launcher
from gpubench.agent.kernels.programs import Invocation, invocations
from gpubench.agent.kernels.schedule import prepare
from gpubench.agent.tuning.builds import Builds
from gpubench.agent.tuning.hangs import HangDetector
from gpubench.agent.tuning.ranking import BenchResult, positive, ranking_among, result_in
from gpubench.agent.tuning.scoreboard import AS_IT_IS, Point
from gpubench.contract import benchmark_files
from gpubench.contract.colours import without_colours
from gpubench.contract.errors import BadInput, Failed, Refused
from gpubench.contract.journal import Output
from gpubench.contract.kernels import Began, Delivered, Ended, Reported
from gpubench.contract.tuning import (
    TODAY,
    Cause,
    Confirmed,
    Criterion,
    PointBuilt,
    PointChosen,
    PointRuns,
    PointTimed,
    RuledOut,
    TuningPlan,
)

# Without a report, for a point of a target whose own values fail, until one has passed.
_UNKNOWN_SILENCE_S = 60.0
_EVIDENCE_CHARACTERS, _LAST_WORDS_CHARACTERS = 2000, 200


class _Out(Exception):
    def __init__(self, cause: Cause, reason: str) -> None:
        self.cause, self.reason = cause, reason


class HostTrials:
    """The `Trials` of a real search. It reads the job's events on their way to the journal."""

    def __init__(
        self, job: Job, plan: TuningPlan, builds: Builds, launcher: Launcher, held: Optional[Lease]
    ) -> None:
        self._job, self._builds, self._launcher, self._held = job, builds, launcher, held
        self._names, self._running = tuple(plan.space), plan.kernels.running
        self.at_once, self.side_by_side = builds.at_once, builds.side_by_side
        self._criteria = plan.earlier.criteria if plan.earlier else ()
        self._rate_unit = plan.earlier.rate_unit if plan.earlier else ""
        self._numbers = {AS_IT_IS: TODAY}
        self._programs: dict[Point, list[Invocation]] = {}
        self._vouched: set[Point] = set()  # by a test that passed
        self._passable: set[str] = set()  # tests that some point has passed
        self._hangs = HangDetector()
        self._silence_s: Optional[float] = None
        self._results: dict[Criterion, BenchResult] = {}
        self._program = self._tail = ""
        self._explained = False  # the program has reported a failure
        self._journal, job.emit = job.emit, self._listen

    def number(self, point: Point) -> int:
        if point not in self._numbers:
            self._numbers[point] = len(self._numbers)
            self._journal(PointChosen(self._numbers[point], self._values(point)))
        return self._numbers[point]

    def build(self, points: Sequence[Point], whole: bool, within_s: float) -> dict[Point, bool]:
        by_number = {self.number(point): point for point in points}
        wanted = {number: self._values(point) for number, point in by_number.items()}
        outcomes = {}
        for number, built in self._builds.build(wanted, whole, within_s).items():
            outcomes[by_number[number]] = not isinstance(built, Failed)
            if isinstance(built, Failed):
                evidence = built.problem.evidence[:_EVIDENCE_CHARACTERS]
                self._journal(RuledOut(number, "unbuilt", built.problem.what, evidence))
            else:
                if not (self._programs and self.side_by_side):
                    prepare(self._job, built.place, self._launcher, self._held)
                self._programs[by_number[number]] = invocations(self._job, built.place)
                self._journal(PointBuilt(number, built.kernels))
        return outcomes

    def time(self, point: Point, processes: int) -> Optional[Sequence[float]]:
        self._journal(PointRuns(self.number(point), final=False))
        try:
            costs = self._bench(point, 0, processes, whole=point == AS_IT_IS)
        except _Out as out:
            self._rule_out(point, out)
            return None
        cost, unit = geometric_mean(costs), self._rate_unit
        self._journal(PointTimed(self.number(point), 1 / cost if unit else cost, unit))
        return costs

    def test(self, point: Point) -> bool:
        self._journal(PointRuns(self.number(point), final=True))
        try:
            self._test(point)
        except _Out as out:
            return self._rule_out(point, out)
        return True

    def retime(self, point: Point, process: int, processes: int) -> bool:
        self._journal(PointRuns(self.number(point), final=True))
        try:
            self._bench(point, process, processes, whole=True)
        except _Out as out:
            return self._rule_out(point, out)
        return True

    def confirm(self, point: Point) -> None:
        self._journal(Confirmed(self.number(point)))

    def _values(self, point: Point) -> dict[str, str]:
        return dict(zip(self._names, point))

    def _rule_out(self, point: Point, out: _Out) -> bool:
        self._journal(RuledOut(self.number(point), out.cause, out.reason))
        return False

    def _test(self, point: Point) -> None:
        for test in (each for each in self._programs[point] if each.kind == "test"):
            ended = self._run(point, test)
            if ended.status == "passed":
                self._vouched.add(point)
                self._passable.add(test.name)
            elif test.name in self._passable:
                raise _Out("unfit", f"test {test.name} skipped it: {ended.reason}")

    def _bench(self, point: Point, process: int, processes: int, whole: bool) -> list[float]:
        """Unless `whole`, only what the point is ranked by is run."""
        benches = [each for each in self._programs[point] if each.kind == "bench"]
        if self._criteria and not whole:
            variants = tuple(dict.fromkeys(each.variant for each in self._criteria))
            ranked = {each.program for each in self._criteria}
            benches = [b._replace(only_variants=variants) for b in benches if b.name in ranked]
        results: dict[Criterion, BenchResult] = {}
        skipped = ""
        for bench in benches:
            self._require_cleared(point, bench)
            skipped = self._run(point, bench, process, processes).reason or skipped
            results.update(self._results)
        for subject, result in results.items():
            if result.failed:  # in a tool's file, though the program has ended well
                raise _Out("failed", f"{subject.case}: {result.reason}".removeprefix(": "))
        if not results and (filters := self._running.cases + self._running.variants) and whole:
            raise BadInput(f"no case or variant matches {', '.join(filters)}")
        if not self._criteria:
            ranking = ranking_among(results, chosen=bool(self._running.variants))
            self._criteria, self._rate_unit = ranking
            if not self._criteria:
                raise _Out("unfit", next((r.reason for r in results.values()), skipped))
            self._journal(ranking)
        return [_cost_of(each, self._rate_unit, results, skipped) for each in self._criteria]

    def _require_cleared(self, point: Point, bench: Invocation) -> None:
        """The harness checks and paces its benches. Others need a test, and an idle GPU."""
        if not bench.harnessed and self._launcher.placed.shared and not self._running.when_idle:
            raise Refused(
                f"{bench.name} cannot be paced, and a search would keep the shared GPU busy",
                where=self._job.site.name,
                fix="write the bench with the harness, choose an idle GPU, or pass --when-idle",
            )
        if bench.program.needs_a_test and point not in self._vouched:
            self._test(point)
            if point not in self._vouched:
                raise _Out("unfit", "its bench has no check of its own, and no test has passed")

    def _run(self, point: Point, program: Invocation, process: int = 0, of: int = 1) -> Ended:
        unlimited = self._running.timeout_s or program.program.timeout_s
        self._silence_s = None if unlimited else _UNKNOWN_SILENCE_S if point else math.inf
        if program.refusal:
            ended = self._launcher.pass_over(program, "failed", program.refusal)
        else:
            env = {**program.env, "GPUBENCH_PULSE": "1"}
            watched = program._replace(env=env, overdue=self._hangs.overdue)
            ended = self._launcher.run(watched, process, of)
        if ended.status == "failed":
            subject = f"test {program.name}: " if program.kind == "test" else ""
            said = self._last_words()
            said = f"; it last printed: {said}" if said not in ended.reason else ""
            raise _Out("hung" if self._hangs.tripped else "failed", subject + ended.reason + said)
        if ended.status == "passed":
            self._hangs.passed()
        return ended

    def _last_words(self) -> str:
        """Of a program that has died, and not said why in a report."""
        if self._hangs.tripped or self._explained:
            return ""
        lines = without_colours(self._tail).strip().splitlines()
        return lines[-1].strip()[:_LAST_WORDS_CHARACTERS] if lines else ""

    def _listen(self, event: object) -> None:
        if isinstance(event, Began):  # also when a neighbour's arrival makes it start again
            self._program, self._results, self._tail, self._explained = event.name, {}, "", False
            self._hangs.begin(event.name, self._silence_s)
        elif isinstance(event, Output):
            self._tail = (self._tail + event.text)[-_EVIDENCE_CHARACTERS:]
        elif isinstance(event, Delivered):
            self._take_file(event)
        elif isinstance(event, Reported):
            if event.report.get("event") == "pulse":
                self._hangs.heard(positive(event.report.get("quiet_ms")) / 1e3)
                return
            self._hangs.heard()
            self._take(event.report)
        self._journal(event)

    def _take_file(self, delivered: Delivered) -> None:
        try:
            for _, report in benchmark_files.reports(delivered, self._program):
                self._take(report)
        except BadInput as error:
            self._take({"event": "result", "status": "failed", "reason": error.problem.what})

    def _take(self, report: Mapping[str, Any]) -> None:
        self._explained |= report.get("status") == "failed"
        if report.get("event") == "result":
            case, variant = (str(report.get(key, "")) for key in ("case", "variant"))
            self._results.setdefault(Criterion(self._program, case, variant), result_in(report))


def _cost_of(
    criterion: Criterion, unit: str, results: Mapping[Criterion, BenchResult], skipped: str
) -> float:
    result = results.get(criterion) or results.get(criterion._replace(variant=""))
    if result and unit in result.costs:
        return result.costs[unit]
    reason = result.reason if result else skipped or "it was not run"
    raise _Out("unfit", f"{criterion.case} {criterion.variant}: {reason}")

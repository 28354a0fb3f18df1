"""Builds points: many at once through the cache, or one after another by a target's own build."""

import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, Protocol, Union

from gpubench.agent.build.builder import Builder, building, default_jobs
from gpubench.agent.build.defines import with_defines
from gpubench.agent.build.nvcc import too_long
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.kernels.programs import BuiltTarget
from gpubench.agent.kernels.runner import Equipment, ready_to_run
from gpubench.agent.tuning.indifferent import indifferent_sources
from gpubench.contract.build import LIBRARY, Built, Kernel, Revision, Target
from gpubench.contract.errors import Error, Failed
from gpubench.contract.events import Note, Progress
from gpubench.contract.journal import Output
from gpubench.contract.tuning import TODAY
from gpubench.storage.removal import discard

Values = Mapping[str, str]

_ERROR = re.compile(r"\berror\b *(?:#[\w-]+)?: *(.+)")
_REDEFINED = re.compile(r"""["'](\w+)["'] (?:macro )?redefined""")
_LAST_CHARACTERS = 1 << 16
_POLL_S = 0.1


class PointBuild(NamedTuple):
    place: BuiltTarget
    kernels: tuple[Kernel, ...] = ()


Outcomes = dict[int, Union[PointBuild, Failed]]


class Builds(Protocol):
    at_once: int
    side_by_side: bool

    def build(self, points: Mapping[int, Values], whole: bool, within_s: float) -> Outcomes:
        """As `Trials.build`, by the points' numbers. What it built before is gone."""


class CachedBuilds:
    side_by_side = True

    def __init__(
        self, job: Job, equipment: Equipment, names: Sequence[str], folders: ExitStack
    ) -> None:
        self._job, self._equipment = job, equipment
        self.at_once = equipment.plan.building.jobs or default_jobs()
        (revision,) = equipment.plan.revisions
        (target,) = revision.targets
        # No program yet, since today's values need not compile.
        bare = target._replace(common=(), binaries=(), tests=(), benches=())
        empty = Revision(revision.tree, (bare,))
        (self._place,) = ready_to_run(job, _with(equipment, empty), folders)
        self._revision, self._has_built_one = revision, False
        if target.sources:
            with self._builder() as builder:
                flags_of = indifferent_sources(job, builder, target, names)
            self._revision = _replacing(revision, target._replace(flags_of=flags_of))

    def build(self, points: Mapping[int, Values], whole: bool, within_s: float) -> Outcomes:
        if self._equipment.tools is None:  # only scripts, and a host without nvcc
            targets = {number: self._target(values, whole) for number, values in points.items()}
            return {n: PointBuild(self._place._replace(target=t)) for n, t in targets.items()}
        job, emit = self._job, self._job.emit
        discard(job.folder.bin / "points")
        with _quietly(job, any(points.values())), self._builder() as builder:
            pool = ThreadPoolExecutor(2 * self.at_once)  # these only wait for the builder's own
            try:
                futures = {
                    pool.submit(self._one, builder, number, values, whole): number
                    for number, values in points.items()
                }
                outcomes: Outcomes = {}
                waiting, deadline = set(futures), time.monotonic() + within_s
                while waiting and not (self._has_built_one and time.monotonic() > deadline):
                    done, waiting = wait(waiting, _POLL_S, FIRST_COMPLETED)
                    for future in done:
                        number = futures[future]
                        outcomes[number] = outcome = future.result()
                        self._has_built_one |= number != TODAY and isinstance(outcome, PointBuild)
                        emit(Progress("compiling points", len(outcomes), len(futures)))
                late = [future for future in waiting if not future.cancel()]
                while wait(late, _POLL_S).not_done:
                    job.end_processes()
                return dict(sorted(outcomes.items()))
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    @contextmanager
    def _builder(self) -> Iterator[Builder]:
        plan, tools, archs = self._equipment.plan, self._equipment.tools, self._equipment.archs
        assert tools
        with building(self._job, self._revision.tree, tools, archs, plan.building) as builder:
            yield builder

    def _target(self, values: Values, whole: bool) -> Target:
        target = with_defines(self._revision.targets[0], values)
        return target if whole else _without_tests(target)

    def _one(
        self, builder: Builder, number: int, values: Values, whole: bool
    ) -> Union[PointBuild, Failed]:
        target, folder = self._target(values, whole), self._job.folder.bin / "points" / str(number)
        revision = _replacing(self._revision, target)
        revision = revision if target.has_scripts else revision._replace(library=())
        products, failures = builder.attempt(revision, folder)
        for name, problem in failures.items():  # the library may well lack another target
            if name.partition("/")[0] == target.name or (name == LIBRARY and target.common):
                return _explained(problem.what, problem.evidence)
        own = [source for source in target.sources if source not in target.flags_of]
        entries = [future.result().entry for future in builder.compile(target, own)]
        for entry in entries:
            if name := next((n for n in _REDEFINED.findall(entry.warnings) if n in values), ""):
                what = f"a source overrides {name}: put its #define within #ifndef {name}"
                return Failed(what, evidence=entry.warnings)
        kernels = {kernel for entry in entries for kernel in entry.kernels}
        place = self._place._replace(target=target, products=products)
        return PointBuild(place, tuple(sorted(kernels)))


class OwnBuilds:
    """A point's outputs take the place of the last one's, so it is built again for each use."""

    at_once, side_by_side = 1, False

    def __init__(self, job: Job, equipment: Equipment, folders: ExitStack) -> None:
        self._job, self._equipment = job, equipment
        self._held = folders.enter_context(ExitStack())
        self._has_built_one = False

    def build(self, points: Mapping[int, Values], whole: bool, within_s: float) -> Outcomes:
        ((number, values),) = points.items()
        (revision,) = self._equipment.plan.revisions
        revision = _replacing(revision, with_defines(revision.targets[0], values))
        self._held.close()
        limit_s = self._equipment.plan.building.timeout_s
        assert limit_s
        within_s = within_s if self._has_built_one else limit_s
        with (
            _quietly(self._job, bool(values)) as output,
            _ended_after(self._job, min(limit_s, within_s)) as late,
        ):
            try:
                (place,) = ready_to_run(self._job, _with(self._equipment, revision), self._held)
            except Error as error:
                self._job.heed_stop()
                if not late.is_set():
                    if not isinstance(error, Failed):
                        raise
                    said = "".join(output)[-_LAST_CHARACTERS:] + error.problem.evidence
                    return {number: _explained(error.problem.what, said)}
        if late.is_set():
            return (
                {} if within_s < limit_s else {number: too_long("its build does not end", limit_s)}
            )
        self._has_built_one |= number != TODAY
        return {number: PointBuild(place)}


@contextmanager
def _ended_after(job: Job, seconds: float) -> Iterator[threading.Event]:
    """From then on, ends whatever the job starts. Yields whether it has come to that."""
    over, late = threading.Event(), threading.Event()

    def watch() -> None:
        while not over.wait(_POLL_S if late.is_set() else seconds):
            late.set()
            job.end_processes()

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield late
    finally:
        over.set()
        watcher.join()


def _with(equipment: Equipment, revision: Revision) -> Equipment:
    return equipment._replace(plan=equipment.plan._replace(revisions=(revision,)))


def _replacing(revision: Revision, target: Target) -> Revision:
    library = tuple(target if each.name == target.name else each for each in revision.library)
    return revision._replace(targets=(target,), library=library)


def _without_tests(target: Target) -> Target:
    """Unless a bench has no check of its own."""
    if any(bench.needs_a_test for bench in target.benches):
        return target
    used = {bench.binary for bench in target.benches}
    return target._replace(tests=(), binaries=tuple(b for b in target.binaries if b.name in used))


def _explained(what: str, output: str) -> Failed:
    """By the compiler's first error, which points that fail alike have in common."""
    first = _ERROR.search(output)
    start = output.rfind("\n", 0, first.start()) + 1 if first else 0
    return Failed(first[1].strip() if first else what, evidence=output[start:])


@contextmanager
def _quietly(job: Job, is_point: bool) -> Iterator[list[str]]:
    """Keeps the steps of a point's build out of the journal. Yields what its own build prints."""
    emit, output = job.emit, []

    def sift(event: object) -> None:
        if isinstance(event, Output):
            output.append(event.text)
        remark = isinstance(event, Note) and not event.warning
        if not (is_point and (remark or isinstance(event, (Built, Progress)))):
            emit(event)

    job.emit = sift
    try:
        yield output
    finally:
        job.emit = emit

"""`run.json`. A run nests host, revision, process, case, variant and samples.
A run of a server nests setting, trial, measurement and samples.

This is a stored format, and so are the contract's types that it holds. Fields with defaults may be
added; any other change needs a new `FORMAT` and a migration.
"""

from typing import Any, Literal, NamedTuple

from gpubench.contract import legacy
from gpubench.contract.build import Defined, Kernel
from gpubench.contract.codec import upgraded
from gpubench.contract.conversations import SessionOutcome
from gpubench.contract.errors import Interrupted, Problem, Refused
from gpubench.contract.gpus import Clocks, Gpu, Sharing
from gpubench.contract.kernels import ProgramStatus
from gpubench.contract.load import Answers, Attempt, Measurement, Workload
from gpubench.contract.patches import Patch
from gpubench.contract.suites import SuiteTest
from gpubench.contract.toolchain import Toolchain
from gpubench.contract.traces import LaunchSite
from gpubench.contract.tuning import Cause, Criterion

FORMAT = 1

RunStatus = Literal["passed", "failed", "skipped", "stopped", "interrupted"]


def status_of(problem: Problem) -> RunStatus:
    if problem.status == Interrupted.status:
        return "interrupted"
    return "stopped" if problem.status == Refused.status else "failed"


@upgraded(legacy.with_caveats)
class VariantRecord(NamedTuple):
    """One variant of a case, as one process found it. It has samples only if its check passed."""

    name: str  # empty for what befell the case as a whole
    status: ProgramStatus
    reason: str = ""
    baseline: bool = False
    on: str = ""  # gpu or cpu, where that is known
    method: str = ""
    error: float | None = None
    tolerance: float | None = None
    bytes: float | None = None
    flops: float | None = None
    samples_us: tuple[float, ...] = ()
    warnings: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()  # of those warnings; see contract/caveats.py
    checks: tuple[str, ...] = ()  # those that it passed; see docs/reference/harness.md
    seed: int | None = None  # of its fresh inputs, or of those on which it failed
    tolerances: dict[str, dict[str, float | None]] = {}  # noqa: RUF012
    rates: dict[str, tuple[float, ...]] = {}  # noqa: RUF012 - the samples that it printed, by unit

    @property
    def judged(self) -> tuple[float, ...]:
        """Its times, or without them the samples of its first rate. Empty if it has no figure."""
        return self.samples_us or next(iter(self.rates.values()), ())


class CaseRecord(NamedTuple):
    name: str
    params: dict[str, Any]
    variants: tuple[VariantRecord, ...]


@upgraded(legacy.with_caveats)
class ProcessRecord(NamedTuple):
    name: str
    target: str
    kind: Literal["test", "bench"]
    status: ProgramStatus
    reason: str = ""
    seconds: float = 0.0
    reused: bool = False
    log: str = ""  # from the run's folder; empty if it printed nothing
    clocks: Clocks | None = None
    peak_bytes_per_s: float | None = None
    warnings: tuple[str, ...] = ()
    cases: tuple[CaseRecord, ...] = ()
    shared: bool = False  # whether another process held the GPU meanwhile
    caveats: tuple[str, ...] = ()
    output_tail: str = ""  # the end of its log, if it failed
    tests: tuple[SuiteTest, ...] = ()  # each of them, if it is pytest or ctest
    crashed_at: str = ""  # as FILE:LINE, if that could be found
    rerun: str = ""  # for a test that failed: the command that runs it alone


class RevisionRecord(NamedTuple):
    label: str
    tree: str
    commit: str = ""
    branch: str = ""
    diff: str = ""  # the file that holds the uncommitted changes; empty if there were none
    flags: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    kernels: tuple[Kernel, ...] = ()
    processes: tuple[ProcessRecord, ...] = ()
    defined: tuple[Defined, ...] = ()
    env: tuple[str, ...] = ()  # from --env, as NAME=VALUE


class HostRecord(NamedTuple):
    name: str
    dir: str
    hostname: str = ""
    toolchain: Toolchain | None = None
    archs: tuple[str, ...] = ()
    driver: str = ""
    gpu: Gpu | None = None
    shared: bool = False
    warnings: tuple[str, ...] = ()
    revisions: tuple[RevisionRecord, ...] = ()
    sharing: Sharing | None = None
    patches: tuple[Patch, ...] = ()  # pushed files that were in place


class PointRecord(NamedTuple):
    """One combination of a search's parameters."""

    number: int
    values: dict[str, str]  # none for today's
    kernels: tuple[Kernel, ...] = ()
    search: tuple[ProcessRecord, ...] = ()
    final: tuple[ProcessRecord, ...] = ()  # its tests, and the benches that its verdict rests on
    confirmed: bool = False  # all of those have run, and none failed
    cause: Cause | None = None  # why it is out
    reason: str = ""
    evidence: str = ""


class TuningRecord(NamedTuple):
    target: str
    space: dict[str, tuple[str, ...]]
    budget_s: float | None = None
    conditions: str = ""  # equal for searches that can take over each other's points
    criteria: tuple[Criterion, ...] = ()
    points: tuple[PointRecord, ...] = ()
    rate_unit: str = ""  # of the criteria, if they are rates and not times


class TrialRecord(NamedTuple):
    """One server, measured. In `ab`, one launch."""

    round: int
    finished: bool = False
    problem: Problem | None = None
    url: str = ""
    engine: str = ""
    startup_s: float | None = None
    script: str = ""
    log: str = ""  # from the run's folder
    measurements: tuple[Measurement, ...] = ()
    answers: Answers | None = None
    attempts: tuple[Attempt, ...] = ()
    versions: dict[str, str] = {}  # noqa: RUF012 - of the engine, PyTorch and kernel packages
    alone: tuple[SessionOutcome, ...] = ()  # sessions of its last measurement, held one at a time


class Setting(NamedTuple):
    """What `ab` calls a variant. `load` and `profile` have one, without a name."""

    name: str
    trials: tuple[TrialRecord, ...] = ()


class KernelTime(NamedTuple):
    name: str
    calls: int
    total_us: float


class Trace(NamedTuple):
    file: str  # from the run's folder
    span_us: float  # from the start of the GPU's first work to the end of its last
    kernels: tuple[KernelTime, ...]
    sites: tuple[LaunchSite, ...] = ()


class Serving(NamedTuple):
    server: str  # a name, `service` or a URL
    workload: Workload
    settings: tuple[Setting, ...]
    rounds: int = 1
    command: str = ""  # the user's own measurement, in place of the workload
    questions: tuple[str, ...] = ()  # what `TrialRecord.answers` answer
    gpus: tuple[str, ...] = ()  # the names of all the host's cards
    traces: tuple[Trace, ...] = ()


class Run(NamedTuple):
    id: str
    kind: str
    command: tuple[str, ...]
    version: str  # of gpubench
    started: float  # seconds since 1970
    finished: float | None = None
    status: RunStatus = "interrupted"
    problem: Problem | None = None
    hosts: tuple[HostRecord, ...] = ()
    serving: Serving | None = None
    tuning: TuningRecord | None = None

    @property
    def ending(self) -> str:
        """How it ended, as in `failed: …`. Empty if it ended well."""
        what = self.problem.what if self.problem else ""
        return what if not what or what.startswith(self.status) else f"{self.status}: {what}"


class Origin(NamedTuple):
    """What the laptop knows before a job starts. The host keeps it, for `pull`."""

    run: Run
    files: dict[str, str]  # text by file name, such as diffs
    rerun_options: tuple[str, ...] = ()  # with which `gpubench test` runs a test as this run does

"""Supervised work: what starts a job, and what finds it again."""

from typing import Any, Literal, NamedTuple, Optional

from gpubench.contract import legacy
from gpubench.contract.calls import NOTHING, Call
from gpubench.contract.codec import event, upgraded
from gpubench.contract.console import Window
from gpubench.contract.gpus import GpuPolicy
from gpubench.contract.journal import Finished
from gpubench.contract.site import Site

JOB_FORMAT = 2

# `profile` is of a kernel, and `trace` of a server. `launch` builds a recipe's kernels.
JobKind = Literal[
    "build",
    "test",
    "bench",
    "profile",
    "tune",
    "sass",
    "debug",
    "exec",
    "launch",
    "load",
    "trace",
    "ab",
]


@upgraded(legacy.with_kind)
class JobSpec(NamedTuple):
    """`job.json`: all that a supervisor needs."""

    id: str
    title: str  # for those who wait on its locks
    site: Site
    kind: JobKind
    plan: Any
    trees: tuple[str, ...] = ()  # the snapshots to keep for it
    detached: bool = False
    # The laptop's half of the run record. A job without one is deleted when it ends.
    origin: Any = None
    needs_gpu: bool = False
    beside: str = ""  # the folder of a server, in whose Slurm allocation it is to run
    awaits_sync: bool = False  # it was sent behind a sync whose outcome was not yet known

    @property
    def through_slurm(self) -> bool:
        return self.site.on_slurm and (self.needs_gpu or bool(self.beside))


class JobRef(NamedTuple):
    site: Site
    job: str
    offset: int = 0


class JobSummary(NamedTuple):
    id: str
    kind: JobKind
    title: str
    running: bool


class ExecPlan(NamedTuple):
    arguments: tuple[str, ...]  # none for the login shell
    gpu: GpuPolicy = GpuPolicy()
    tree: str = ""  # what the mirror should hold, if that is known
    stdin: bool = False
    window: Optional[Window] = None  # it runs in a terminal like this one
    lock: bool = False  # it takes one card, as a test does


@event
class MirrorBehind(NamedTuple):
    tree: str  # which the mirror does not hold


@event
class Exited(NamedTuple):
    """With a shell's conventions: 126 not executable, 127 not found, 128 + n for signal n."""

    status: int


class JobSecrets(NamedTuple):
    site: Site
    job: str
    values: dict[str, str]


# Among a job's secrets. No variable can have this name.
API_KEY = "api key"


RUN_JOB = Call("jobs.control:run", JobSpec, Finished)
DETACH_JOB = Call("jobs.control:detach", JobSpec, NOTHING)
FOLLOW_JOB = Call("jobs.control:follow", JobRef, Finished)
STOP_JOB = Call("jobs.control:stop", JobRef, NOTHING)
READ_ORIGIN = Call("jobs.control:origin", JobRef, dict[str, Any])
LIST_JOBS = Call("jobs.control:survey", Site, tuple[JobSummary, ...])
MARK_COLLECTED = Call("jobs.control:mark_collected", JobRef, NOTHING)
LEAVE_SECRETS = Call("jobs.control:leave_secrets", JobSecrets, NOTHING)

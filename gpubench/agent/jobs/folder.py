"""What a job keeps on the host, in `.gpubench/jobs/ID/`."""

from pathlib import Path
from typing import Any, NamedTuple

from gpubench.agent import locks, stored
from gpubench.agent.errors import BadInput
from gpubench.agent.site import Site
from gpubench.agent.slurm.ticket import Ticket


class Spec(NamedTuple):
    """`job.json`: all that a supervisor needs."""

    id: str
    title: str  # for those who wait on its locks
    site: Site
    runner: str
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
        return self.site.slurm is not None and (self.needs_gpu or bool(self.beside))


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal = path / "journal.jsonl"
        self.lock = path / "lock"  # held for as long as the supervisor lives
        self.stop = path / "stop"  # its appearance asks the supervisor to end the job
        self.collected = path / "collected"  # a laptop has stored the run
        self.errors = path / "supervisor.log"
        self.out = path / "out"  # pulled with the run
        self.bin = path / "bin"  # removed when the job ends
        self.ticket = Ticket(path)

    @classmethod
    def of(cls, site: Site, job: str) -> "JobFolder":
        return cls(site.state / "jobs" / job)

    @classmethod
    def all(cls, site: Site) -> list["JobFolder"]:
        """Oldest first."""
        return [cls(spec.parent) for spec in sorted(site.state.glob("jobs/*/job.json"))]

    @property
    def supervised(self) -> bool:
        """Or, under Slurm, is yet to be."""
        return locks.is_held(self.lock) or self.ticket.live

    def ask_to_stop(self) -> None:
        self.stop.touch()
        if self.ticket.issued:
            self.ticket.cancel(only_queued=True)

    def create(self, spec: Spec) -> None:
        self.path.chmod(0o700)  # the plan holds the host's `env`
        self.journal.touch()
        stored.save(self.path / "job.json", spec)

    def spec(self) -> Spec:
        spec = stored.load(self.path / "job.json", Spec)
        if spec is None:
            raise BadInput(f"the host has no job {self.path.name}", where=str(self.path.parent))
        return spec

"""What jobs and servers may ask of whatever runs their supervisor."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Callable, NamedTuple, Optional, TypeVar

from gpubench.agent.process.helpers import Tethered, agent_command
from gpubench.contract.site import Site
from gpubench.contract.slurm import Ending, JobState

Reply = TypeVar("Reply")

SUPERVISOR_LOG = "supervisor.log"


class EntryPoints(NamedTuple):
    """A kind of supervisor, as functions of the agent that take the path of its folder."""

    here: str
    on_node: str
    # Stays on the login node with the lifeline, which cannot reach a batch job.
    lifeline_keeper: str = ""


class Assignment(NamedTuple):
    site: Site
    name: str  # shown in a queue
    entry_points: EntryPoints
    lock: Path  # in its folder
    held: int  # that lock's descriptor, which passes to whatever is started
    # Each snapshot's folder of claims. A queued job has no process that could pin one.
    claims: tuple[Path, ...] = ()
    after: tuple[str, ...] = ()  # the ids of batch jobs that must end first


class Scheduler(ABC):
    """Of one job's or one launch's folder. The defaults are those of a scheduler with no queue."""

    # Whether the supervisor's processes and loopback may be another node's.
    spans_nodes = False

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @abstractmethod
    def start(self, assignment: Assignment) -> Optional[Tethered]:
        """Returns the process on this machine that stands for the supervisor, if there is one."""

    def rehearse(self, site: Site) -> None:
        """Raises what `start` would, and starts nothing."""
        return

    @property
    def keeps_alive(self) -> bool:
        """Whether the supervisor runs, or will, though its lock may be free."""
        return False

    def cancel(self, only_queued: bool = False) -> None:
        """For a supervisor that cannot read the request to stop in its folder, or will not."""
        return

    @property
    def job_id(self) -> str:
        return ""

    def job_state(self) -> Optional[JobState]:
        return None

    def explain_end(self, subject: str, began: bool, asked_to_stop: bool) -> Optional[Ending]:
        """For a supervisor that left no result. `subject` is what the user knows it as."""
        return None

    def command(self, entry: str, *arguments: str) -> list[str]:
        """Runs more of the agent where the supervisor is."""
        return agent_command(entry, *arguments)

    def ask(self, question: Callable[[str], Reply], kind: type[Reply], about: Path) -> Reply:
        """Calls `question` with that path, where the supervisor is."""
        return question(str(about))

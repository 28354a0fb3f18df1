"""A supervisor on a compute node: as a batch job of its own, or as a step of a server's."""

from pathlib import Path
from typing import Callable, Optional

from gpubench.agent.process import helpers
from gpubench.agent.process.helpers import Tethered
from gpubench.agent.schedulers.interface import SUPERVISOR_LOG, Assignment, Reply, Scheduler
from gpubench.agent.slurm import client, endings, steps
from gpubench.agent.slurm.batch_job import BatchJob
from gpubench.contract.errors import Error, Interrupted
from gpubench.contract.site import Site
from gpubench.contract.slurm import Ending, JobState
from gpubench.storage import stored


class Batch(Scheduler):
    spans_nodes = True

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._job = BatchJob(folder)

    def start(self, assignment: Assignment) -> Optional[Tethered]:
        entry_points, keeper = assignment.entry_points, None
        if entry_points.lifeline_keeper:  # first, in case we are killed while submitting
            command = helpers.agent_command(entry_points.lifeline_keeper, str(self.folder))
            keeper = helpers.start_tethered(command, helpers.NOWHERE)
        for claims in assignment.claims:
            claims.mkdir(parents=True, exist_ok=True)
            (claims / stored.unique_name()).symlink_to(assignment.lock)
        after = [f"--dependency=afterany:{':'.join(assignment.after)}"] if assignment.after else []
        site, name = assignment.site, assignment.name
        try:
            self._job.submit(site, name, entry_points.on_node, assignment.held, after)
        except Error:
            if keeper:
                keeper.lifeline.close()
            raise
        return keeper

    def rehearse(self, site: Site) -> None:
        client.rehearse(site)

    @property
    def keeps_alive(self) -> bool:
        return self._job.live

    def cancel(self, only_queued: bool = False) -> None:
        self._job.cancel(only_queued)

    @property
    def job_id(self) -> str:
        return self._job.id

    def job_state(self) -> JobState:
        return self._job.state()

    def explain_end(self, subject: str, began: bool, asked_to_stop: bool) -> Ending:
        if asked_to_stop:
            what = f"interrupted; Slurm job {self.job_id} is cancelled"
            return Ending("stopped", Interrupted(what).problem)
        return endings.unrecorded(self._job, subject, began)

    def command(self, entry: str, *arguments: str) -> list[str]:
        return steps.command(self._job, entry, *arguments)

    def ask(self, question: Callable[[str], Reply], kind: type[Reply], about: Path) -> Reply:
        if self._job.is_here:
            return super().ask(question, kind, about)
        return steps.ask(self._job, question, kind, about)


class JobStep(Scheduler):
    """srun stays on the login node, where it holds the lock and passes on the lifeline."""

    spans_nodes = True

    def __init__(self, folder: Path, server: Path) -> None:
        super().__init__(folder)
        self._server = BatchJob(server)

    def start(self, assignment: Assignment) -> Tethered:
        command = steps.command(self._server, assignment.entry_points.on_node, str(self.folder))
        with (self.folder / SUPERVISOR_LOG).open("wb") as log:
            return helpers.start_tethered(command, log.fileno(), inherits=[assignment.held])

    def explain_end(self, subject: str, began: bool, asked_to_stop: bool) -> Optional[Ending]:
        return endings.imposed(self._server, "the server")

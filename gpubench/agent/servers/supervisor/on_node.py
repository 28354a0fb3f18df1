"""A server as a batch job: its supervisor checks and starts it on the node that Slurm chose."""

import os
from pathlib import Path
from typing import NoReturn

from gpubench.agent.process import process_tree
from gpubench.agent.servers.launch import launching, staging
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.agent.servers.supervisor.group import GroupSupervisor
from gpubench.agent.servers.supervisor.lifetime import ServerSupervisor
from gpubench.agent.servers.supervisor.replacing import Displacement
from gpubench.agent.slurm import allocation, endings
from gpubench.agent.slurm.batch_job import BatchJob
from gpubench.contract.server_state import End


class _Allocated(ServerSupervisor):
    def _prepare(self) -> None:
        """Only now are its cards, its node's ports and its node's own files known."""
        self._launch = launching.check_on_node(self, self._launch)
        staging.write_script(self._folder, self._launch)
        self._folder.save_launch(self._launch)

    def _finish(self, end: End) -> None:
        """Slurm signals every process at once, so the server may seem to have ended by itself."""
        ending = endings.imposed(BatchJob(self._folder.path), self._folder.name)
        if ending and end.outcome != "stopped":
            self._signalled = True
            end = end._replace(outcome="ended", cause=ending.cause, problem=ending.problem)
        super()._finish(end)

    def _restore(self, displaced: Displacement, end: End) -> None:
        if self._launch.replaces and end.cause != "cancelled":
            displaced.server = ServerFolder(self._folder.name, self._launch.replaces)
        super()._restore(displaced, end)


class _AllocatedGroup(_Allocated, GroupSupervisor):
    """All of its members run in the one job, on one node."""


def supervise(path: str) -> NoReturn:
    """The entry point on the compute node."""
    process_tree.become_subreaper()
    folder = ServerFolder.at(Path(path))
    plan = folder.launch().plan
    allocation.enter(plan.site, folder.path, folder.log.path)
    (_AllocatedGroup if plan.recipe.members else _Allocated)(folder).run()
    os._exit(0)

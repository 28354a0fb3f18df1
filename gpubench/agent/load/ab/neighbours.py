"""Other processes on the cards of `ab`'s variants, whose work affects the figures."""

from contextlib import suppress
from typing import Optional

from gpubench.agent.gpus.choice import said_shared
from gpubench.agent.jobs.supervisor import Job
from gpubench.agent.servers.launch import capacity
from gpubench.contract.errors import Error
from gpubench.contract.events import Note
from gpubench.contract.server_state import ServerPlan


class Neighbours:
    """Looks between launches, when whatever is on a card is somebody else's."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._said: set[str] = set()
        self._previous: Optional[ServerPlan] = None

    def look(self, upcoming: Optional[ServerPlan] = None) -> None:
        """At the cards of the launch that has just ended, and of the next."""
        for plan in filter(None, (self._previous, upcoming)):
            with suppress(Error):  # its launch reports that
                self._warn(plan)
        self._previous = upcoming

    def _warn(self, plan: ServerPlan) -> None:
        """Memory without a process may be the previous variant's, which is slow to come free."""
        first = self._previous is None
        shared = [gpu for gpu in capacity.cards_of(plan) if gpu.tenants or (first and gpu.shared)]
        if shared and (said := said_shared(shared)) not in self._said:
            self._said.add(said)
            self._job.emit(Note(f"{said}: other processes' work affects the figures", warning=True))

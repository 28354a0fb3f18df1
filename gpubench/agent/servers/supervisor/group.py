"""Supervises a group. Each member is a launch like any other, with a supervisor of its own.

The group's makes room for all, and restores what they replaced, so they come and go as one.
"""

import time
from contextlib import suppress
from typing import NoReturn, Optional

from gpubench.agent import secrets
from gpubench.agent.process.exits import reap
from gpubench.agent.servers import stopping
from gpubench.agent.servers.launch import staging
from gpubench.agent.servers.status import members, state
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.agent.servers.supervisor.lifetime import CRASH_GRACE_S, ServerSupervisor
from gpubench.agent.servers.supervisor.merged_log import MergedLog
from gpubench.contract.errors import Error, Failed, Interrupted
from gpubench.contract.events import Progress
from gpubench.contract.server_state import End, Software, StopRequest

_POLL_S = 0.05


class GroupSupervisor(ServerSupervisor):
    def __init__(self, folder: ServerFolder) -> None:
        super().__init__(folder)
        self._begun: list[ServerFolder] = []
        self._merged: Optional[MergedLog] = None
        self._mended_at = 0.0
        self._recipes = {member.name: member for member in self._recipe.members}

    def _serve(self) -> End:
        self._begin_members()
        while True:
            self._tend()
            if self._folder.stop_request():
                return End(time.time(), "stopped")
            if self._signalled:
                what = f"{self._recipe.name} was ended by a SIGTERM to its supervisor"
                return End(time.time(), "crashed", -15, problem=Failed(what).problem)
            doubtful = (m for m in self._begun if not m.supervised or m.status().end)
            if end := members.first_loss([state.server_in(member) for member in doubtful]):
                return end
            if self._status.ready is None:
                self._follow_members()
            time.sleep(_POLL_S if self._status.ready is None else 2 * _POLL_S)

    def _begin_members(self) -> None:
        """All at once. Each waits by itself for those that it comes after."""
        staging.claim_code(self._folder)
        values, started = secrets.read(self._folder.secrets), time.time()
        for launch in self._launch.parts:
            plan, member = launch.plan, ServerFolder(launch.plan.recipe.name, self._folder.number)
            library = str(self._folder.library) if plan.library else ""
            plan = plan._replace(site=plan.site._replace(slurm=None), library=library)
            staging.begin(self, member, launch._replace(plan=plan), values)
            self._begun.append(member)
        self._merged = MergedLog(self._folder)
        self._record(self._status._replace(started=started, waiting_for=""))

    def _follow_members(self) -> None:
        statuses = {member.name: member.status() for member in self._begun}
        starting = {name: status for name, status in statuses.items() if status.ready is None}
        doubts = (f"{name}: {each.suspicion}" for name, each in starting.items() if each.suspicion)
        status = self._status._replace(suspicion=next(doubts, ""))
        if starting:
            self._record(status._replace(waiting_for=f"waiting for {', '.join(starting)}"))
        else:
            url = statuses[self._recipe.front].url
            self._record(status._replace(waiting_for="", ready=time.time(), url=url))

    def _tend(self, final: bool = False) -> None:
        reap()
        if self._merged:
            self._merged.catch_up(final)
        with suppress(OSError):
            self._folder.log.trim(self._recipe.log_bytes)
        if time.monotonic() - self._mended_at >= 1:
            self._mended_at = time.monotonic()
            self._mend_records()
            self._record(self._status)  # again, if the disk was full

    def _finish(self, end: End) -> None:
        self._record(self._status._replace(end=end, waiting_for="", software=Software()))
        # On request, a member keeps serving until those that come after it have drained.
        orderly = end.outcome == "stopped" or self._signalled
        while left := [member for member in self._begun if member.supervised]:
            needed = {name for each in left for name in self._recipes[each.name].after}
            for member in left:
                request = StopRequest(self._grace_of(member, orderly))
                if not (orderly and member.name in needed) and member.stop_request() != request:
                    self._ask(member, request)
            self._tend()
            time.sleep(_POLL_S)
        for member in filter(state.is_live, reversed(self._begun)):  # its supervisor was killed
            with suppress(Error, OSError):
                stopping.end(self, member, self._grace_of(member, orderly))
        self._tend(final=True)
        super()._finish(end)

    def _grace_of(self, member: ServerFolder, orderly: bool) -> float:
        request = self._folder.stop_request()
        if request and not request.as_recipes_say:
            return request.grace_s
        return self._recipes[member.name].grace_s if orderly else CRASH_GRACE_S

    def _ask(self, member: ServerFolder, request: StopRequest) -> None:
        with suppress(OSError):  # on a full disk, the next round asks again
            member.ask_to_stop(request)


class _MemberSupervisor(ServerSupervisor):
    def _prepare(self) -> None:
        earlier = [ServerFolder(name, self._folder.number) for name in self._recipe.after]
        while True:
            supervised = {each.name for each in earlier if each.supervised}
            awaited = [each.name for each in earlier if each.status().ready is None]
            if not awaited:
                return
            if self._folder.stop_request() or self._signalled or not supervised >= set(awaited):
                raise Interrupted("stopped")
            self.emit(Progress(f"waiting for {', '.join(awaited)}"))
            time.sleep(_POLL_S)


def supervise(path: str) -> NoReturn:
    GroupSupervisor.take_over(path)


def supervise_member(path: str) -> NoReturn:
    _MemberSupervisor.take_over(path)

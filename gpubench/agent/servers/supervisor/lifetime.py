"""The process that looks after one launch, from making room for it to restoring what it replaced.

All of that happens here and not in the agent, so that a lost laptop interrupts none of it.
"""

import os
import signal
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, Optional

from gpubench.agent import secrets
from gpubench.agent.process import helpers, process_tree
from gpubench.agent.process.exits import reap
from gpubench.agent.process.process_tree import boot_id
from gpubench.agent.servers import draining
from gpubench.agent.servers.containers import bypasses, ending, keeper, stubs, unfollowed
from gpubench.agent.servers.containers.container import ServerContainer
from gpubench.agent.servers.health import crashes, readiness
from gpubench.agent.servers.health.startup import Startup
from gpubench.agent.servers.launch import capacity, script, staging
from gpubench.agent.servers.patching import changes
from gpubench.agent.servers.patching.overlay import Overlay
from gpubench.agent.servers.status import state
from gpubench.agent.servers.store import artifacts
from gpubench.agent.servers.store.folder import ServerFolder
from gpubench.agent.servers.store.places import snapshot_of
from gpubench.agent.servers.supervisor import log_trimmer
from gpubench.agent.servers.supervisor.replacing import Displacement
from gpubench.agent.servers.supervisor.software_watch import SoftwareWatch
from gpubench.contract.errors import Error, Interrupted, problem_of
from gpubench.contract.events import Note, Progress
from gpubench.contract.processes import ProcessId
from gpubench.contract.server_state import DRAINED, End, LaunchStatus, ServerOutcome
from gpubench.contract.site import Site

_LAST_WORDS_S = 0.5  # for the traceback that follows a fatal line
CRASH_GRACE_S = 0.5
_BYPASS_LOOK_S = 0.1
_RECENT_S = 120  # what was logged longer than this before a crash did not cause it


class ServerSupervisor:
    def __init__(self, folder: ServerFolder) -> None:
        self._folder, self._launch = folder, folder.launch()
        self._plan, self._recipe = self._launch.plan, self._launch.plan.recipe
        self._status = self._saved = folder.status()
        self._signalled = False
        self._bypasses = bypasses.Bypasses(folder)
        self._software = SoftwareWatch(folder, self._plan)
        self._overlay = Overlay(folder)
        self._sizes = deque([0], maxlen=_RECENT_S)  # of the log, once a second
        self.spared: set[int] = set()

    @classmethod
    def take_over(cls, path: str) -> NoReturn:
        """Whoever starts this process passes on the folder's lock as an open descriptor."""
        process_tree.become_subreaper()
        os.chdir(path)
        cls(ServerFolder.at(Path(path))).run()
        os._exit(0)

    def emit(self, event: object) -> None:
        if isinstance(event, Progress):
            self._record(self._status._replace(waiting_for=event.text))
        elif isinstance(event, Note) and event.warning:
            self._record(self._status._replace(warnings=(*self._status.warnings, event.text)))

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def run(self) -> None:
        # A worker that has lost its parent signals whoever adopted it: that is us.
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1):
            signal.signal(number, lambda *_: None)
        signal.signal(signal.SIGTERM, self._terminated)
        self._folder.mark.create()
        with (
            snapshot_of(self._plan).pin(self),
            Displacement(self, self._plan, self._owe) as displaced,
        ):
            self._record(self._status._replace(hostname=os.uname().nodename, boot=boot_id()))
            displaced.service = self._status.owed
            trimmer = log_trimmer.stand_by(self._folder)
            self.spared.add(trimmer.pid)
            try:
                displaced.clear(self._launch.consent, before=self._folder.number)
                self._signalled = False  # the service's `stop` may be a `pkill python`
                if displaced.anything or self._launch.restores:
                    capacity.wait_for(self, self._plan, self._launch.consent, self._folder)
                self._prepare()
                end = self._serve()
            except Interrupted:
                end = End(time.time(), "stopped")
            except Exception as error:
                outcome: ServerOutcome = "crashed" if self._status.started else "failed"
                end = End(time.time(), outcome, problem=problem_of(error))
            self._finish(end)
            trimmer.dismiss()
            self._restore(displaced, end)

    def _prepare(self) -> None:
        """What else must come first, once there is room."""

    def _serve(self) -> End:
        process = self._start()  # once dropped, a Popen would reap it behind our back
        return self._watch(process.pid)

    def _start(self) -> helpers.Child:
        if self._folder.stop_request():
            raise Interrupted("stopped")
        staging.fill_workspace(self, self._folder)
        stubs.write(script.program(self._plan), self._folder.path)
        for earlier in ServerFolder.named(self._folder.name):  # or their names would be taken
            if ServerContainer.of(earlier.path) and not state.is_live(earlier):
                ending.remove(earlier.path)
        if self._recipe.patches:
            self._patch()
        with self._folder.log.path.open("ab") as log:
            process = helpers.start_script(self._folder.script, log.fileno(), self._folder.mark)
        main = process_tree.find(process.pid)
        status = self._status._replace(started=time.time(), main=main, waiting_for="")
        self._record(status._replace(family=(main,) if main else ()))
        return process

    def _patch(self) -> None:
        found = changes.of(self._plan)
        self._overlay.create(found)
        patches = (change.as_patch(self._recipe.name) for change in found)
        self._launch = self._launch._replace(patches=(*self._launch.patches, *patches))
        self._folder.save_launch(self._launch)

    def _review_patches(self) -> None:
        if self._recipe.patches:
            patches = self._overlay.as_they_hold(self._launch.patches, self._members())
            if patches != self._launch.patches:
                with suppress(OSError):  # on a full disk, the next round tries again
                    self._folder.save_launch(launch := self._launch._replace(patches=patches))
                    self._launch = launch

    def _watch(self, pid: int) -> End:
        folder = self._folder
        startup = Startup(self._recipe, folder.log, secrets.read(folder.secrets), self._members)
        background, failure, counted, looked = False, 0, 0.0, 0.0
        while True:
            starting = self._status.ready is None
            if starting and time.monotonic() - looked >= _BYPASS_LOOK_S:
                looked = time.monotonic()
                with suppress(OSError):
                    self._bypasses.look(self._members())
            exits = reap()
            if folder.stop_request():
                return End(time.time(), "stopped")
            if self._signalled:
                return crashes.crash(folder, "was ended by a SIGTERM to its supervisor", -15)
            if pid in exits and not background:
                if exits[pid] or not self._goes_on():
                    return self._died(exits[pid], startup)
                background = True
                self._record(self._status._replace(main=None))
            if background and exits:
                failure = next(filter(None, [failure, *exits.values()]), 0)
                if not self._members():
                    return self._died(failure or next(filter(None, reap().values()), 0), startup)
            if status := self._container_failure():
                return self._died(status, startup)
            if starting and (end := self._follow(startup)):
                return end
            if time.monotonic() - counted >= 1:
                counted = time.monotonic()
                self._record(self._with_members(self._status))
                self._mend_records()
                if not starting:
                    self._review_patches()
                self._sizes.append(0 if starting else folder.log.size())
            with suppress(OSError):
                folder.log.trim(self._recipe.log_bytes)
            time.sleep(0.02 if starting and startup.elapsed_s < 5 else 0.1)

    def _goes_on(self) -> bool:
        """Whether a program that has exited with 0 was a script that left the server running."""
        members, starting = self._members(), self._status.ready is None
        if ending.is_kept(self._folder.path):
            return True
        return bool(members) and (
            starting or not readiness.listening(self._recipe, members, self._folder.path).lacking
        )

    def _container_failure(self) -> int:
        """A server that is ready, and still listens, outlives the end of another container."""
        launch, starting = self._folder.path, self._status.ready is None
        status = keeper.failure(launch, starting)
        if status and not starting:
            return (
                status if readiness.listening(self._recipe, self._members(), launch).lacking else 0
            )
        return status

    def _follow(self, startup: Startup) -> Optional[End]:
        verdict = startup.look()
        if self._recipe.patches and not verdict.lacking:
            verdict = verdict._replace(lacking=self._overlay.awaited_in(self._members()))
        if verdict.lacking and (warning := unfollowed.warning(self._folder.path)):
            verdict = verdict._replace(lacking=f"{verdict.lacking}; {warning}")
        status = self._status._replace(waiting_for=verdict.lacking, suspicion=startup.suspicion)
        if not verdict.lacking:
            self._review_patches()
            status = self._with_members(status._replace(ready=time.time(), url=verdict.url))
        self._record(status)
        if startup.doomed_at and time.monotonic() - startup.doomed_at > _LAST_WORDS_S:
            how = "reported a fatal error while starting, and was stopped"
            return crashes.crash(self._folder, how, first_error=startup.first_error)
        if startup.omitted:
            return crashes.omission(self._folder, startup.omitted)
        if verdict.lacking and startup.elapsed_s > self._recipe.ready.timeout_s:
            return crashes.timeout(self._folder, verdict.lacking)
        return None

    def _with_members(self, status: LaunchStatus) -> LaunchStatus:
        members = tuple(self._members())
        return status._replace(family=members, software=self._software.look(members, status))

    def _died(self, returncode: int, startup: Startup) -> End:
        how, since = crashes.exit_words(returncode), self._sizes[0]
        expected = self._recipe.port or self._recipe.ready.log
        if self._status.ready is None and (returncode or expected):
            startup.look()
            how += " before it was ready"
        elif not returncode:
            return End(time.time(), "exited", returncode)
        elif draining.has_drained(self._folder.log, returncode):
            return End(time.time(), "exited", returncode, DRAINED)
        return crashes.crash(self._folder, how, returncode, since, startup.first_error)

    def _finish(self, end: End) -> None:
        """The news goes out first: ending what is left can take a while."""
        self._record(self._status._replace(end=end, waiting_for="", family=tuple(self._members())))
        port = self._recipe.port if end.outcome == "stopped" or self._signalled else None
        survivors, overran = draining.drain(
            self._members, port, lambda: self._grace_s(end), self._folder.path
        )
        main, exits = self._status.main, reap()
        if end.outcome == "stopped":
            returncode = exits.get(main.pid) if main else None
            end = end._replace(time=time.time(), returncode=returncode, overran=overran)
        software = self._status.software or self._software.in_hindsight()
        with suppress(Error, OSError):
            self._folder.log.trim(self._recipe.log_bytes)
            artifacts.keep(self._folder)
        self._overlay.remove()
        self._record(self._status._replace(end=end, family=tuple(survivors), software=software))

    def _restore(self, displaced: Displacement, end: End) -> None:
        request = self._folder.stop_request()
        if request and request.handover:
            return
        failed = end.problem is not None and self._status.ready is None and request is None
        # A launch that never began was refused, and a refusal must leave things as they were.
        if failed and (self._launch.consent.rollback or end.outcome == "failed"):
            try:
                if repeat := displaced.restore_server(self._folder.number + 1):
                    self._record(self._status._replace(rolled_back=repeat.number))
            except FileExistsError:  # a newer launch got there first, and takes over from us
                return
            except (Error, OSError) as error:
                print(f"the rollback failed: {error}", flush=True)
        if site := displaced.restore_service():
            self._record(self._status._replace(restarted=site))

    def _grace_s(self, end: End) -> float:
        request = self._folder.stop_request()
        if end.outcome == "stopped" and request:
            return request.grace_s
        return self._recipe.grace_s if self._signalled else CRASH_GRACE_S

    def _members(self) -> list[ProcessId]:
        return process_tree.descendants(os.getpid(), self.spared)

    def _owe(self, site: Optional[Site]) -> None:
        self._record(self._status._replace(owed=site))

    def _terminated(self, *_: object) -> None:
        self._signalled = True

    def _mend_records(self) -> None:
        with suppress(OSError):
            if self._folder.launch_file.is_damaged:
                self._folder.save_launch(self._launch)
            if self._folder.status_file.is_damaged:
                self._folder.save_status(self._status)

    def _record(self, status: LaunchStatus) -> None:
        """A full disk must not end the server: the next call tries again."""
        self._status = status
        if status != self._saved:
            with suppress(OSError):
                self._folder.save_status(status)
                self._saved = status


def supervise(path: str) -> NoReturn:
    ServerSupervisor.take_over(path)

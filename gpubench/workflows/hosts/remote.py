"""The host that a command acts on."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from gpubench.config.hosts import Host, Project, service_key
from gpubench.contract.calls import Call, Reply, Request
from gpubench.contract.errors import BadInput, Error, HostError, Problem
from gpubench.contract.events import Emit, Note
from gpubench.contract.orphans import END_ORPHANS
from gpubench.contract.site import SHARE_SERVICE_KEY
from gpubench.contract.slurm import JOIN_CLUSTER
from gpubench.contract.unseen_exits import MENTION_UNSEEN_EXITS, UnseenExit
from gpubench.storage import stored
from gpubench.transport.openssh import OpenSsh
from gpubench.transport.pipe import Endpoint
from gpubench.transport.session import Session
from gpubench.workflows.command_line import CommandLine

_RECONNECT_S = 300.0
_CURRENT = "current-host.json"

_started: dict[tuple[Endpoint, str], Session] = {}


class HostChosen(NamedTuple):
    """An event: this is the host."""

    host: str
    dir: str


class _Current(NamedTuple):
    host: str


def choose_host(project: Project, named: str | None) -> Host:
    if named:
        return project.host(named)
    if variable := os.environ.get("GPUBENCH_HOST"):
        return project.host(variable, named_by="GPUBENCH_HOST")
    if current := _current(project):
        if current.host not in project.hosts:  # falling back to another could be a nasty surprise
            raise BadInput(
                f"there is no host {current.host} any more, and it is the one last synced",
                fix=f"choose again with `gpubench sync HOST`, from {', '.join(project.hosts)}",
            )
        return project.hosts[current.host]
    if not project.default:
        fix = "name one with --host, or set `default` in hosts.yaml"
        raise BadInput(f"which host: {', '.join(project.hosts)}?", fix=fix)
    return project.hosts[project.default]


def _current(project: Project) -> _Current | None:
    try:
        return stored.load(project.state / _CURRENT, _Current)
    except stored.Damaged as error:
        if len(project.hosts) == 1:
            return None
        fix = "choose the host again with `gpubench sync --host NAME`"
        raise error.problem._replace(fix=fix).error() from None


def open_session(host: Host, expect_job: bool = False) -> Session | None:
    """A session, if one can be had without logging in."""
    endpoint, python = host.endpoint, host.site.python
    if endpoint.transport == "openssh" and (ssh := OpenSsh(endpoint)).connected():
        return Session(endpoint, python, ssh, expect_job=expect_job)
    return (
        Session(endpoint, python, expect_job=expect_job) if endpoint.transport == "local" else None
    )


def start_early(command_line: CommandLine) -> None:
    """Starts the agent on the likely host, so that it loads while the command line is parsed."""
    with suppress(Error, OSError):
        host = choose_host(command_line.project(), None)
        if session := open_session(host, expect_job=True):
            _started[host.endpoint, host.site.python] = session


class Remote:
    """Connects at the first call, so that every file has been checked by then."""

    def __init__(self, command_line: CommandLine, project: Project, host: Host, emit: Emit) -> None:
        self.command_line = command_line
        self.project, self.host, self.site, self.emit = project, host, host.site, emit
        self._session: Session | None = None
        self._heard = 0.0  # when the host last said something
        emit(HostChosen(host.name, host.site.dir))

    @classmethod
    def open(cls, command_line: CommandLine, named: str | None, emit: Emit) -> "Remote":
        project = command_line.project()
        return cls(command_line, project, choose_host(project, named), emit)

    def call(
        self,
        call: Call[Request, Reply],
        request: Request,
        emit: Emit | None = None,
    ) -> Reply:
        """See `Session.call`. After a lost connection, the next call makes a new one."""

        def take(event: object) -> None:
            self._heard = time.monotonic()
            if isinstance(event, UnseenExit):
                self.emit(Note(event.text, warning=True))
            else:
                (emit or self.emit)(event)

        reply = self._connected().call(call, request, take)
        self._heard = time.monotonic()
        return reply

    def expect(self, call: Call[Request, Any], request: Request) -> None:
        """See `Session.expect`."""
        self._connected().expect(call, request)

    def persist(self, attempt: Callable[[], Reply]) -> Reply:
        """Repeats calls that are safe to repeat, for some minutes after the link has dropped."""
        dropped, pause_s = 0.0, 0.0
        while True:
            try:
                return attempt()
            except HostError as error:
                if not self._heard or (self._session and not self._session.closed):
                    raise  # it was never reached, or this is its answer
                if self._heard > dropped:
                    dropped, pause_s = time.monotonic(), 0.1
                    self.emit(Note(f"{error}; connecting again"))
                if time.monotonic() - dropped > _RECONNECT_S:
                    raise
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, 15.0)

    def make_current(self) -> None:
        stored.make_state_folder(self.project.state)
        path, current = self.project.state / _CURRENT, _Current(self.host.name)
        if stored.load_cached(path, _Current) != current:
            stored.save(path, current, durable=True)

    def close(self) -> None:
        if self._session:
            self._session.close()

    def _connected(self) -> Session:
        if self._session is None or self._session.closed:
            endpoint, python = self.host.endpoint, self.site.python
            early = _started.pop((endpoint, python), None)
            self._session = early or Session(endpoint, python, emit=self.emit)
            self._session.emit = self.emit
            if self.site.on_slurm:
                self._session.tell(JOIN_CLUSTER, None)
            self._session.tell(END_ORPHANS, self.site)
            if key := service_key(self.site):
                self._session.tell(SHARE_SERVICE_KEY, key)
            self._session.tell(MENTION_UNSEEN_EXITS, None)
        return self._session

    def __enter__(self) -> "Remote":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


# What a command does on one host: its result, and what went wrong.
Work = Callable[[Remote], tuple[Any, Problem | None]]

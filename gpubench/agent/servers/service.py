"""The host's own service. gpubench never signals it: it only runs the host's `stop` and `start`."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn, Optional

from gpubench.agent.context import Caller
from gpubench.agent.environment import preamble
from gpubench.agent.network import ports, probe, pulse
from gpubench.agent.network.endpoints import Endpoints
from gpubench.agent.process import helpers, process_tree
from gpubench.agent.process.exits import describe_exit
from gpubench.agent.servers.health import readiness
from gpubench.agent.servers.store.logfile import LogFile
from gpubench.agent.servers.store.root import root
from gpubench.contract.engines import engine_named
from gpubench.contract.errors import BadInput, Failed, Refused
from gpubench.contract.events import Note, Progress
from gpubench.contract.manifest import key_of
from gpubench.contract.servers import ServerState
from gpubench.contract.site import Service, Site
from gpubench.storage import stored

_KEEP = f"{__name__}:keep"
_LOG_BYTES = 128 << 20
_PATIENCE_S = 10.0  # for a service that was started; a model can take an hour


class _Exit(NamedTuple):
    returncode: int


class ServiceCommand:
    """The files of the latest run of `stop` or `start`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.script, self.exit = path / "run.sh", path / "exit.json"
        self.log = LogFile(path / "output.log")

    @classmethod
    def of(cls, service: Service, action: str) -> "ServiceCommand":
        return cls(root() / "services" / key_of(service.url)[:12] / action)

    def returncode(self) -> Optional[int]:
        exit = stored.load_cached(self.exit, _Exit)
        return exit.returncode if exit else None

    def last_words(self) -> str:
        return "\n".join(self.log.last(4096).decode(errors="replace").splitlines()[-8:])


def of(site: Site) -> Service:
    if site.service is None:
        fix = "describe it in hosts.yaml: service: {url: …}"
        raise BadInput(f"host {site.name} has no `service`", fix=fix)
    return site.service


def health(service: Service, api_key: str = "", thorough: bool = False) -> tuple[ServerState, str]:
    """If `thorough`, its scheduler is asked too, which takes long if that hangs."""
    endpoints = Endpoints(service.url, engine_named(service.engine), api_key)
    answer = endpoints.passive(readiness.HEALTH_S)
    if not probe.is_well(answer):
        there = answer.status or ports.accepts(service.url)
        return "unhealthy" if there else "down", answer.describe()
    if thorough and (silence := pulse.silence(endpoints, service.log_path)):
        return "unhealthy", silence
    signs = endpoints.engine.pulse if service.engine else None
    if signs and (status := endpoints.given_up.get(signs.path)):
        why = service.why_refused(api_key) if status in probe.DENIALS else f"gives HTTP {status}"
        return "ready", f"the host's own; its scheduler is not seen, as it {why}"
    return "ready", "the host's own"


def is_up(site: Site) -> bool:
    return ports.accepts(of(site).url)


def begin_stop(caller: Caller, site: Site) -> None:
    caller.emit(Progress("stopping the host's service"))
    _run(caller, site, "stop", of(site).stop)


def await_stop(caller: Caller, site: Site, timeout_s: float) -> None:
    """Raises Refused if it still holds its port. A `stop` may return while the service drains."""
    service, deadline = of(site), time.monotonic() + timeout_s
    command = ServiceCommand.of(service, "stop")
    while (returncode := command.returncode()) is None or is_up(site):
        if returncode:
            deadline = min(deadline, time.monotonic() + 2)
        if time.monotonic() > deadline:
            if not is_up(site):
                return
            how = "has not ended" if returncode is None else describe_exit(returncode)
            raise Refused(
                f"the host's service is still up: its `stop` command {how}",
                where=service.url,
                evidence=command.last_words(),
                fix="correct `stop` in hosts.yaml, or raise the recipe's replace_timeout; should"
                " the service go down later, gpubench will not start it",
            )
        caller.sleep(0.05)


def start(caller: Caller, site: Site) -> bool:
    """Not if something answers already: a second copy would fight the first for the GPUs."""
    if is_up(site):
        caller.emit(Note(f"something answers at {of(site).url}, so the service is not started"))
        return False
    _run(caller, site, "start", of(site).start)
    return True


def confirm_start(caller: Caller, site: Site) -> str:
    """Says how the service is doing. Raises Failed if its `start` command did."""
    service, deadline = of(site), time.monotonic() + _PATIENCE_S
    command = ServiceCommand.of(service, "start")
    caller.emit(Progress("starting the host's service again"))
    while health(service)[0] != "ready":
        if returncode := command.returncode():
            raise Failed(
                f"the host's service is down: its `start` {describe_exit(returncode)}",
                where=str(command.log.path),
                evidence=command.last_words(),
                fix="start the service by hand, then correct `start` in hosts.yaml",
            )
        if time.monotonic() > deadline:
            return "the host's service was started again, and is not ready yet: see `gpubench ps`"
        caller.sleep(0.1)
    return "the host's service is running again"


def _run(caller: Caller, site: Site, action: str, text: str) -> None:
    """From a file: on a command line, a `pkill -f` in it would match itself."""
    command = ServiceCommand.of(of(site), action)
    command.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lines = [*preamble(site), "cd", text, ""]
    stored.write_atomically(command.script, os.fsencode("\n".join(lines)))
    command.exit.unlink(missing_ok=True)
    with command.log.create() as log:
        keeper = helpers.start(helpers.agent_command(_KEEP), log.fileno(), cwd=command.path)
        caller.spared.add(keeper.pid)


def keep() -> NoReturn:
    """Runs the command, and adopts what it leaves running so that no job takes that for its own."""
    process_tree.become_subreaper()
    signal.signal(signal.SIGTERM, lambda *_: None)
    command = ServiceCommand(Path.cwd())
    shell = helpers.start_script(command.script, helpers.OUR_LOG)
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            os._exit(0)
        with suppress(OSError):
            if pid == shell.pid:
                stored.save(command.exit, _Exit(os.waitstatus_to_exitcode(status)))
            command.log.trim(_LOG_BYTES)
        time.sleep(0 if pid else 0.1)

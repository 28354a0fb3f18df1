"""What is asked of a server, and what is reported of it."""

from typing import Literal, NamedTuple, Optional

from gpubench.contract.calls import NOTHING, Call
from gpubench.contract.errors import Problem
from gpubench.contract.patches import Patch
from gpubench.contract.server_state import Permissions, ServerPlan
from gpubench.contract.site import Site

ServerState = Literal[
    "queued",  # with Slurm
    "starting",
    "ready",
    "unhealthy",
    "stopping",
    "stopped",  # on request
    "exited",  # by itself: with status 0, or after draining
    "crashed",
    "failed",  # before its program was started
    "ended",  # by Slurm
    "lost",  # with no supervisor to see it, as in a reboot
    "down",  # only the host's own service is down, or replaced
    "replaced",
]


class LaunchRequest(NamedTuple):
    plan: ServerPlan
    secrets: dict[str, str]  # by the names of the laptop's variables
    consent: Permissions = Permissions()


class ServerRef(NamedTuple):
    site: Site
    name: str
    launch: int = 0  # 0 is the latest, -1 the one before it


class StopCommand(NamedTuple):
    ref: ServerRef  # without a launch's number, every launch of that name
    grace_s: Optional[float] = None  # overrides the recipe's
    dry_run: bool = False


class Server(NamedTuple):
    """One launch, or the host's own service, as it is now."""

    name: str
    state: ServerState
    detail: str = ""
    launch: Optional[int] = None
    engine: str = ""
    port: Optional[int] = None
    url: str = ""
    pid: Optional[int] = None
    gpus: tuple[int, ...] = ()
    started: Optional[float] = None
    startup_s: Optional[float] = None
    uptime_s: Optional[float] = None
    ended: Optional[float] = None
    returncode: Optional[int] = None
    cause: str = ""
    problem: Optional[Problem] = None
    recipe: str = ""
    variant: str = ""
    overrides: tuple[str, ...] = ()
    dir: str = ""
    tree: str = ""
    folder: str = ""
    patches: tuple[Patch, ...] = ()
    restores: Optional[int] = None
    replaces_service: bool = False
    run: str = ""  # the `ab` of which it is a variant
    slurm_job: str = ""
    node: str = ""  # the compute node, to which `url` and `pid` belong
    versions: dict[str, str] = {}  # noqa: RUF012
    group: str = ""  # of which it is a member
    front: str = ""  # of a group: the member that has its `port` and `url`


class LaunchCheck(NamedTuple):
    script: str
    stops: tuple[str, ...]


class Address(NamedTuple):
    url: str
    engine: str
    state: ServerState
    allocation: str = ""  # under Slurm, the server's folder; `url` holds only on its node


class SurveyRequest(NamedTuple):
    site: Site
    everything: bool = False  # earlier launches too


class StopReply(NamedTuple):
    server: Server
    pids: tuple[int, ...]  # what was running
    starts_service: bool
    slurm_jobs: tuple[str, ...] = ()  # that were queued or running
    none_left: bool = True  # False if a process may have gone where it cannot be found


class Restored(NamedTuple):
    """What was put back after a launch failed."""

    rolled_back: Optional[Server] = None
    service: str = ""
    problem: Optional[Problem] = None  # if the service could not be started


CHECK_LAUNCH = Call("servers.launch.launching:check", LaunchRequest, LaunchCheck)
CHECK_PATCHES = Call("servers.launch.launching:check_patches", ServerPlan, NOTHING)
START_LAUNCH = Call("servers.launch.launching:start", LaunchRequest, ServerRef)
AWAIT_RUNNING = Call("servers.status.waiting:until_running", ServerRef, Server)
AWAIT_READY = Call("servers.status.waiting:until_ready", ServerRef, Server)
AWAIT_RESTORED = Call("servers.status.waiting:until_restored", ServerRef, Restored)
LIST_SERVERS = Call("servers.status.queries:survey", SurveyRequest, tuple[Server, ...])
LIST_SERVER_NAMES = Call("servers.status.queries:names", NOTHING, tuple[str, ...])
DESCRIBE_SERVER = Call("servers.status.queries:describe", ServerRef, Server)
LIST_MEMBERS = Call("servers.status.queries:members_of", ServerRef, tuple[Server, ...])
FIND_ADDRESS = Call("servers.status.queries:address", ServerRef, Address)
STOP_SERVER = Call("servers.stopping:stop", StopCommand, StopReply)

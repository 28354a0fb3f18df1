"""What is asked of a server, what is stored about it, and what is reported of it."""

import os
from pathlib import Path
from typing import Literal, NamedTuple, Optional, Protocol

from gpubench.agent.errors import Problem
from gpubench.agent.locks import Waiter
from gpubench.agent.patches import Patch
from gpubench.agent.processes import Process
from gpubench.agent.servers.recipe import Recipe
from gpubench.agent.site import Site
from gpubench.agent.tree.snapshots import Snapshot

Outcome = Literal["stopped", "exited", "crashed", "failed", "ended"]
State = Literal[
    "queued",  # with Slurm
    "starting",
    "ready",
    "unhealthy",
    "stopping",
    "stopped",  # on request
    "exited",  # by itself, with status 0
    "crashed",
    "failed",  # before its program was started
    "ended",  # by Slurm
    "lost",  # with no supervisor to see it, as in a reboot
    "down",  # only the host's own service is down, or replaced
    "replaced",
]


class Caller(Waiter, Protocol):
    """A command, a job, or a server's supervisor."""

    @property
    def spared(self) -> set[int]: ...


class Plan(NamedTuple):
    site: Site  # with the recipe's `python`
    recipe: Recipe
    tree: str
    library: str = ""  # a libkernels.so on the host
    reserve_bytes: int = 0  # to stay free on a card that others use

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.site.state, self.tree)

    @property
    def cwd(self) -> Path:
        return self.snapshot.path / os.path.expanduser(self.recipe.cwd)


class Consent(NamedTuple):
    """What a launch may do to what already runs."""

    replace: bool = False
    replace_service: bool = False
    force: bool = False
    rollback: bool = False
    series: str = ""  # the job that has the name to itself, if this launch is one of its own


class Order(NamedTuple):
    plan: Plan
    secrets: dict[str, str]  # by the names of the laptop's variables
    consent: Consent = Consent()


class Ref(NamedTuple):
    site: Site
    name: str
    launch: int = 0  # 0 is the latest, -1 the one before it


class Stop(NamedTuple):
    ref: Ref  # without a launch's number, every launch of that name
    grace_s: Optional[float] = None  # overrides the recipe's
    dry_run: bool = False


class Launch(NamedTuple):
    """`launch.json`. Under Slurm, its supervisor adds the `gpus`."""

    plan: Plan
    consent: Consent
    created: float
    gpus: dict[str, int] = {}  # noqa: RUF012 - the numbers of its cards, by UUID
    patches: tuple[Patch, ...] = ()
    restores: int = 0  # the earlier launch of which this is a repeat
    replaces: int = 0  # under Slurm, the launch that was stopped to make way for it


class Series(NamedTuple):
    """`series.json`, from before a job stops anything until it has put everything back."""

    job: str
    plan: Plan  # its first launch's
    displaced: int = 0  # the launch that it replaces
    stood_in: bool = False  # whether that launch stood in for the service


class End(NamedTuple):
    time: float
    outcome: Outcome
    returncode: Optional[int] = None  # negative for a signal
    cause: str = ""  # see diagnosis.py
    problem: Optional[Problem] = None


class Status(NamedTuple):
    """`status.json`. Only the supervisor writes it, for as long as there is one."""

    hostname: str = ""
    boot: str = ""
    started: Optional[float] = None
    main: Optional[Process] = None  # None once it has left the server in the background
    family: tuple[Process, ...] = ()  # for whoever must do without the supervisor
    waiting_for: str = ""
    suspicion: str = ""  # an error in the log, which it may yet survive
    ready: Optional[float] = None
    url: str = ""
    end: Optional[End] = None
    owed: Optional[Site] = None  # whose service must be started again when this launch ends
    restarted: Optional[Site] = None  # whose service was
    rolled_back: int = 0  # the launch that took over when this one failed


class StopRequest(NamedTuple):
    """`stop.json`, whose appearance asks the supervisor to end the server."""

    grace_s: float
    handover: bool = False  # whoever asks takes over the duty of restarting the service


class Server(NamedTuple):
    """One launch, or the host's own service, as it is now."""

    name: str
    state: State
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

"""What a host stores of a launch, and of an `ab`'s hold on a server's name."""

from typing import Literal, NamedTuple, Optional

from gpubench.contract.errors import Problem
from gpubench.contract.patches import Patch
from gpubench.contract.recipe import Recipe
from gpubench.contract.site import Site


class ProcessId(NamedTuple):
    """A process id together with its start time, which tells it from a later reuse of that id."""

    pid: int
    parent: int
    started: int


class Gap(NamedTuple):
    """The offsets that were dropped. Those after it lie `shift` bytes earlier in the file."""

    start: int = 0
    end: int = 0
    shift: int = 0


ServerOutcome = Literal["stopped", "exited", "crashed", "failed", "ended"]

DRAINED = "drained"  # the cause of an exit that a TERM from outside asked for


class ServerPlan(NamedTuple):
    site: Site  # with the recipe's `python`
    recipe: Recipe
    tree: str
    library: str = ""  # a libkernels.so on the host
    reserve_bytes: int = 0  # to stay free on a card that others use
    diffs: dict[str, str] = {}  # noqa: RUF012 - the text of each of the recipe's `patches`


class Permissions(NamedTuple):
    """What a launch may do to what already runs."""

    replace: bool = False
    replace_service: bool = False
    force: bool = False
    rollback: bool = False
    series: str = ""  # the `ab` that has reserved the name, if this launch is one of its own


class Launch(NamedTuple):
    """`launch.json`. Under Slurm, its supervisor adds the `gpus`."""

    plan: ServerPlan
    consent: Permissions
    created: float
    gpus: dict[str, int] = {}  # noqa: RUF012 - the numbers of its cards, by UUID
    patches: tuple[Patch, ...] = ()
    restores: int = 0  # the earlier launch of which this is a repeat
    replaces: int = 0  # under Slurm, the launch that was stopped to make way for it


class Reservation(NamedTuple):
    """`series.json`, from before a job stops anything until it has put everything back."""

    job: str
    plan: ServerPlan  # its first launch's
    displaced: int = 0  # the launch that it replaces
    stood_in: bool = False  # whether that launch stood in for the service


class End(NamedTuple):
    time: float
    outcome: ServerOutcome
    returncode: Optional[int] = None  # negative for a signal
    cause: str = ""  # see diagnosis.py
    problem: Optional[Problem] = None
    overran: bool = False  # it was killed, since its grace period was over


class Software(NamedTuple):
    """What a server's processes were seen to run."""

    versions: dict[str, str] = {}  # noqa: RUF012 - of the engine, PyTorch and kernel packages
    folders: tuple[str, ...] = ()  # from which they take Python packages


class LaunchStatus(NamedTuple):
    """`status.json`. Only the supervisor writes it, for as long as there is one."""

    hostname: str = ""
    boot: str = ""
    started: Optional[float] = None
    main: Optional[ProcessId] = None  # None once it has left the server in the background
    family: tuple[ProcessId, ...] = ()  # for whoever must do without the supervisor
    waiting_for: str = ""
    suspicion: str = ""  # an error in the log, which it may yet survive
    ready: Optional[float] = None
    url: str = ""
    end: Optional[End] = None
    owed: Optional[Site] = None  # whose service must be started again when this launch ends
    restarted: Optional[Site] = None  # whose service was
    rolled_back: int = 0  # the launch that took over when this one failed
    software: Optional[Software] = None


class StopRequest(NamedTuple):
    """`stop.json`, whose appearance asks the supervisor to end the server."""

    grace_s: float
    handover: bool = False  # whoever asks takes over the duty of restarting the service

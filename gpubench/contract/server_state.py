"""What a host stores of a launch, and of an `ab`'s hold on a server's name."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Optional, TypeVar

from gpubench.contract.errors import Problem
from gpubench.contract.patches import Patch
from gpubench.contract.processes import ProcessId
from gpubench.contract.recipe import Recipe
from gpubench.contract.site import Site

T = TypeVar("T")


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
    slots: tuple[int, ...] = ()  # of a member: the places of its `gpus` among its group's

    @property
    def parts(self) -> "tuple[ServerPlan, ...]":
        return tuple(map(self._of_member, self.recipe.members)) or (self,)

    def _of_member(self, member: Recipe) -> "ServerPlan":
        return self._replace(
            site=self.site._replace(python=member.python or self.site.python),
            recipe=member,
            library=self.library if member.kernels else "",
            diffs={name: self.diffs[name] for name in member.patches},
            slots=tuple(map((self.recipe.gpus or ()).index, member.gpus or ())),
        )

    def share_of(self, allocated: Sequence[T]) -> list[T]:
        """Where Slurm chooses the cards, `gpus` says only how many, and which members share."""
        if self.recipe.gpus is None:
            return list(allocated)
        slots = self.slots or range(len(self.recipe.gpus))
        return [allocated[slot] for slot in slots if slot < len(allocated)]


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
    member_gpus: dict[str, dict[str, int]] = {}  # noqa: RUF012 - of a group: each member's `gpus`

    @property
    def parts(self) -> "tuple[Launch, ...]":
        """Those of a group's members, which displace nothing; or else itself."""
        if not self.plan.recipe.members:
            return (self,)
        consent = Permissions(series=self.consent.series)
        return tuple(
            Launch(plan, consent, self.created, self.member_gpus.get(plan.recipe.name, {}))
            for plan in self.plan.parts
        )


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
    warnings: tuple[str, ...] = ()  # for whoever waits for its start


class StopRequest(NamedTuple):
    """`stop.json`, whose appearance asks the supervisor to end the server."""

    grace_s: float
    handover: bool = False  # whoever asks takes over the duty of restarting the service
    as_recipes_say: bool = False  # each member of a group has its own `grace` in place of `grace_s`

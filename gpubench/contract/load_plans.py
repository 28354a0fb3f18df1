"""The plans of the jobs that measure a server: `load`, `profile SERVER` and `ab`."""

from collections.abc import Iterator
from typing import NamedTuple, Optional

from gpubench.contract.calls import NOTHING, Call
from gpubench.contract.jobs import JobRef
from gpubench.contract.load import Prompt, Workload
from gpubench.contract.server_state import Permissions, Reservation, ServerPlan
from gpubench.contract.servers import ServerRef
from gpubench.contract.site import Site


class ServerQuery(NamedTuple):
    site: Site
    server: str  # a name, `service` or a URL
    force: bool = False


class LocatedServer(NamedTuple):
    url: str
    engine: str = ""
    ours: Optional[ServerRef] = None
    live: bool = False  # it answers at the address of the host's service
    allocation: str = ""  # see Address


class LoadPlan(NamedTuple):
    server: LocatedServer
    workload: Workload
    prompts: tuple[Prompt, ...] = ()


class ProfilePlan(NamedTuple):
    server: LocatedServer
    workload: Workload
    folder: str = ""  # where the server writes traces; empty for one of the job's choosing
    from_its_cwd: bool = False  # a relative `folder` starts at the server's working folder
    force: bool = False
    members: "tuple[ProfilePlan, ...]" = ()  # of a group: those traced, in place of `server`
    max_memory: int = 0  # the bytes that a trace with stacks may cost; 0 for half of what is free


class AbVariant(NamedTuple):
    name: str
    launch: ServerPlan


class AbPlan(NamedTuple):
    variants: tuple[AbVariant, ...]
    rounds: int
    workload: Workload
    consent: Permissions
    prompts: tuple[Prompt, ...] = ()
    questions: tuple[Prompt, ...] = ()
    command: str = ""
    earlier: str = ""  # a job whose finished trials this one takes over

    @property
    def server(self) -> str:
        return self.variants[0].launch.recipe.name

    def order(self) -> Iterator[tuple[int, int]]:
        """Round and variant. Every other round runs backwards, so that a drift favours none."""
        for number in range(self.rounds):
            for variant in range(len(self.variants))[:: -1 if number % 2 else 1]:
                yield number, variant


LOCATE_SERVER = Call("load.locating:locate", ServerQuery, LocatedServer)
CHECK_PROFILE = Call("load.traces.runner:check", ProfilePlan, ProfilePlan)
PLAN_RESUMPTION = Call("load.ab.runner:plan_of", JobRef, AbPlan)
LIST_RESERVATIONS = Call("servers.reservation:unsettled", NOTHING, tuple[Reservation, ...])
REQUIRE_SETTLED = Call("servers.reservation:require_settled", str, NOTHING)
IS_ABANDONED = Call("servers.reservation:is_abandoned", str, bool)
RECOVER_AB = Call("servers.reservation:recover", str, NOTHING)

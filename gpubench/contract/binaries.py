"""Whether a library has code for a card: what `inspect` asks, and what it finds."""

from typing import Literal, NamedTuple

from gpubench.contract.calls import Call
from gpubench.contract.site import Site

# `host`: it has no GPU code, and so needs none.
Compatibility = Literal["native", "jit", "partly", "no", "unknown", "host"]

RUNS = ("native", "jit", "host")


class Machine(NamedTuple):
    arch: str
    cuda: str = ""  # the newest that its driver supports; empty: any driver that is new enough


class ArchVerdict(NamedTuple):
    arch: str
    outcome: Compatibility
    reason: str
    lacking: tuple[str, ...] = ()  # for `partly`: the first kernels that have no code
    lacking_count: int = 0
    hidden: str = ""  # why there may be more of them
    # A stub loads on the card, but was compiled for it as a trap, or as nothing.
    stub: bool = False  # of a symbol: that is the reason for its outcome
    stubs: tuple[str, ...] = ()  # of a library, whose outcome they leave alone
    unchecked: str = ""  # why there may be more stubs
    unloadable: bool = False  # the file is truncated, damaged or foreign, so it runs nowhere


class Symbol(NamedTuple):
    name: str
    mangled: str
    kind: Literal["kernel", "exported"]
    verdicts: tuple[ArchVerdict, ...] = ()  # a host function has them only if it is in doubt


class Library(NamedTuple):
    path: str
    name: str
    size: int
    machine_code: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()
    lto: tuple[str, ...] = ()
    cuda: str = ""  # the newest release that compiled any of it, as far as it says
    verdicts: tuple[ArchVerdict, ...] = ()
    symbols: tuple[Symbol, ...] = ()
    unsearched: str = ""  # why there may be more symbols

    @property
    def runs(self) -> bool:
        return all(found.outcome in RUNS for found in self.verdicts)


class InspectionRequest(NamedTuple):
    site: Site
    targets: tuple[str, ...]
    archs: tuple[str, ...] = ()  # empty: the host's GPUs, with its driver
    cuda: str = ""
    symbol: str = ""
    configured: tuple[str, ...] = ()  # from hosts.yaml, for a host without a GPU
    gpu_required: bool = True


class InspectionReply(NamedTuple):
    machines: tuple[Machine, ...]
    libraries: tuple[Library, ...]


INSPECT = Call("binaries.inspection:inspect", InspectionRequest, InspectionReply)

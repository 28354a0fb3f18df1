"""`sass`: what the laptop asks for, and the code that answers it."""

from typing import NamedTuple

from gpubench.contract.codec import event
from gpubench.contract.kernels import KernelPlan

DISASSEMBLER = "nvdisasm"
# Only code, with each instruction's source line and the lines at which that was inlined.
DISASSEMBLER_OPTIONS = ("--print-code", "--print-line-info-inline")
DISASSEMBLY_TIMEOUT_S = 600


class ListingPlan(NamedTuple):
    build: KernelPlan
    name: str  # a target, or one of its outputs
    pattern: str = ""  # of the kernels' names; without one, all but those of libraries
    ptx: bool = False


@event
class DeviceCode(NamedTuple):
    """One source file's, for one architecture. Without a wanted function it has only `others`."""

    revision: int
    arch: str
    mirror: str  # with its links resolved, as a compiler names it
    wanted: dict[str, str]  # readable names, by the mangled ones
    others: tuple[str, ...] = ()
    text: str = ""  # PTX, or what the disassembler printed
    cubin: str = ""  # in Base64, where the host could not disassemble it
    obstacle: str = ""  # why not


def unspaced(name: str) -> str:
    """`sum<float,128>` is `sum<float, 128>`."""
    return "".join(name.split())

"""What `build` leaves on the host, each under its own name."""

from collections.abc import Sequence
from typing import NamedTuple

from gpubench.contract.calls import Call
from gpubench.contract.codec import event
from gpubench.contract.site import Site


class BuildOutput(NamedTuple):
    name: str  # TARGET/PROGRAM, or libkernels.so
    path: str


@event
class OutputsLeft(NamedTuple):
    outputs: tuple[BuildOutput, ...]
    tree: str  # the last that was synced, for which they are right


def is_named(output: str, name: str) -> bool:
    """By its own name, its target's, or its file's."""
    name = name.removeprefix("kernels/").rstrip("/")
    return name in (output, output.partition("/")[0], output.rpartition("/")[2])


def named(outputs: Sequence[BuildOutput], name: str) -> list[BuildOutput]:
    return [output for output in outputs if is_named(output.name, name)]


LIST_OUTPUTS = Call("tree.outputs:listed", Site, OutputsLeft)

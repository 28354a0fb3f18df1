"""What a server's profile keeps beside its traces, and what it finds in them."""

import re
from typing import NamedTuple

SOURCES, SOURCE_INDEX = "sources", "index.json"  # a folder of the run's output, and a file in it

_LAUNCHERS = re.compile(
    r"^<|(^|-packages/)(torch|triton|flashinfer|sgl_kernel|tvm_ffi|deep_gemm|flash_attn|cutlass)/"
    r"|(^|/)torchinductor_|(^|/)typing_extensions\.py$"
)


def only_launches(file: str) -> bool:
    """Whether a file of a trace is a library's that launches kernels for its callers."""
    return bool(_LAUNCHERS.search(file))


class CopiedSource(NamedTuple):
    """The index has one for each file, under the name that the traces give it."""

    target: str  # as `pull` takes it
    copy: str  # from the index's folder


class LaunchSite(NamedTuple):
    """The launches of one kernel that have all of this in common."""

    kernel: int  # its place among the trace's kernels
    phase: str = ""  # prefill, decode or mixed; empty outside the steps that the engine marks
    calls: int = 0
    total_us: float = 0.0
    in_graph: bool = False  # replayed from a CUDA graph, which hides all that follows
    operator: str = ""  # the outermost and the innermost
    shapes: str = ""  # of the innermost's tensors
    source: str = ""  # as `pull` takes it, with the first of `lines` or else the function's line
    function: str = ""
    lines: tuple[int, ...] = ()  # those that fit equally well
    code: str = ""  # if only one does
    callers: tuple[str, ...] = ()  # innermost first, each at the line where it begins

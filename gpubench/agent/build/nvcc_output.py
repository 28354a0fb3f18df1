"""Reads what nvcc prints."""

import re
from collections.abc import Mapping

from gpubench.agent.binaries.demangle import with_short_names
from gpubench.contract.build import Kernel

_ENTRY = re.compile(r"Compiling entry function '(.+)' for '(.+)'")
_PROPERTIES = re.compile(r"Function properties for (\S+)")
_FRAME = re.compile(r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads")
_USED = re.compile(r"Used (\d+) registers")
_SHARED = re.compile(r"(\d+) bytes smem")
_UNSUPPORTED = re.compile(
    r"(?:Instruction|Feature) '(?P<what>.+)' (?:not supported on .target|cannot be compiled for"
    r" architecture) 'sm_(?P<number>\d+)(?P<suffix>[af]?)'"
)
# How the linker names a place in the C++ that nvcc makes of a .cu file, and deletes.
_IN_NVCCS_FILE = re.compile(r"tmpxft_[^:\n]*:\([^)\n]*\):(?: (?!first defined))?")
_ONLY_ON = {"wgmma": ("sm_90a",), "tcgen05": ("sm_100a", "sm_103a", "sm_110a")}


def resources(output: str, env: Mapping[str, str]) -> tuple[tuple[Kernel, ...], str]:
    """As `split_resources`, with readable names."""
    kernels, messages = split_resources(output)
    return with_short_names(kernels, env), messages


def with_sources(messages: str, sources: Mapping[str, str]) -> str:
    """A link's messages, with each object named by its source."""
    for made, source in sources.items():
        # With -g, a place follows the object, and says more.
        messages = messages.replace(f"{made}:/", "/").replace(made, source)
    return _IN_NVCCS_FILE.sub("", messages)


def arch_hint(messages: str) -> str:
    """What to do about an instruction that only an architecture such as sm_90a has."""
    found = _UNSUPPORTED.search(messages)
    if not found or int(found["number"]) < 90:
        return ""
    family = next((name for name in _ONLY_ON if name in found["what"]), "")
    wanted = f"sm_{found['number']}a"
    if family and wanted not in _ONLY_ON[family]:
        return f"{family} exists only on {', '.join(_ONLY_ON[family])}: give the target its `arch`"
    if found["suffix"] == "a":
        return ""
    return f"it may need {wanted}: give the target `arch: {wanted}`, or pass --arch {wanted}"


def split_resources(output: str) -> tuple[tuple[Kernel, ...], str]:
    """Takes the report of `-Xptxas -v` out of the output. The rest is errors and warnings."""
    kernels: list[Kernel] = []
    rest, subject = [], ""
    for line in output.splitlines():
        if frame := _FRAME.fullmatch(line.strip()):
            if kernels and subject == kernels[-1].name:  # and not a function that it calls
                stack, stores, loads = map(int, frame.groups())
                kernels[-1] = kernels[-1]._replace(
                    stack_bytes=stack, spill_store_bytes=stores, spill_load_bytes=loads
                )
        elif not line.startswith("ptxas info"):
            rest.append(line)
        elif entry := _ENTRY.search(line):
            kernels.append(Kernel(entry[1], entry[2]))
        elif properties := _PROPERTIES.search(line):
            subject = properties[1]
        elif kernels and (used := _USED.search(line)):
            shared = _SHARED.search(line)
            kernels[-1] = kernels[-1]._replace(
                registers=int(used[1]), shared_bytes=int(shared[1]) if shared else 0
            )
    return tuple(kernels), "\n".join(rest).strip()

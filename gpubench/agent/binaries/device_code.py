"""The GPU code in a file that a build has made, and what its kernels take of a card."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from struct import Struct
from typing import Optional

from gpubench.agent.binaries import formats, images
from gpubench.agent.binaries.compression import Hidden, Unpacker
from gpubench.agent.binaries.elf import Elf
from gpubench.agent.binaries.fatbin import Image, ImageKind
from gpubench.agent.binaries.span import Span, Unreadable
from gpubench.contract.build import Kernel
from gpubench.contract.errors import HostError
from gpubench.contract.site import Site

_LARGEST = 1 << 30
# An entry of .nv.info: its form, its attribute, and a value or else the size of what follows.
_ATTRIBUTE, _PAIR = Struct("<BBH"), Struct("<II")
_SIZED, _FRAME_SIZE, _REGISTERS, _ANNOTATIONS = 4, 0x11, 0x2F, 0x55
# An annotation is a kind and an instruction's offset. ptxas marks spills so, in CUDA 13 at least.
_SPILL, _ALWAYS_MARKED_SINCE = 1, 13
# Of a 128-bit instruction: the low 12 bits of STL and LDL, and their width by bits 73 to 75.
_STORE_LOCAL, _LOAD_LOCAL = 0x387, 0x983
_WIDTHS = (1, 1, 2, 2, 4, 8, 16, 16)
# From sm_90 on, a kernel's shared memory begins with this much of the system's.
_RESERVED_SHARED = 1024


def code_in(
    paths: Sequence[Path], kind: ImageKind, site: Site, env: Mapping[str, str]
) -> Iterator[tuple[Image, Span]]:
    """Each image with its content, which can be read until the next is asked for."""
    unpacker = Unpacker(site, env)
    for path in paths:
        with path.open("rb") as file:
            containers = formats.read(Span.of_file(file.fileno())).containers
            for image in (each for c in containers for each in c.images if each.kind == kind):
                try:
                    content = unpacker.open(image, _LARGEST)
                except (Hidden, Unreadable) as reason:
                    raise HostError(f"the GPU code in {path.name} is {reason}") from None
                yield image, content


def resources(image: Image, content: Span) -> Iterator[Kernel]:
    """Of a cubin's kernels, by their mangled names."""
    cubin, found = images.cubin(content), {}
    for attribute, data in _attributes(cubin.content(cubin.number_of(".nv.info"))):
        if attribute in (_FRAME_SIZE, _REGISTERS):
            symbol, value = _PAIR.unpack_from(data)
            found[cubin.symbol_name(symbol), attribute] = value
    reserved = _RESERVED_SHARED if image.arch.number >= 90 else 0
    release = int(images.glance("cubin", content).cuda.partition(".")[0] or 0)
    for name, section in cubin.kernel_sections().items():
        stack = found.get((name, _FRAME_SIZE), 0)
        spills = _spills(cubin, name, section) if stack else None
        stores, loads = spills or (0, 0)
        yield Kernel(
            name,
            str(image.arch),
            registers=found.get((name, _REGISTERS), 0),
            shared_bytes=max(0, cubin.size_of(f".nv.shared.{name}") - reserved),
            stack_bytes=stack,
            spill_store_bytes=stores,
            spill_load_bytes=loads,
            spills_known=bool(spills) or not stack or release >= _ALWAYS_MARKED_SINCE,
        )


def _attributes(info: bytes) -> Iterator[tuple[int, bytes]]:
    """Those that have data of their own."""
    at = 0
    while at < len(info):
        form, attribute, size = _ATTRIBUTE.unpack_from(info, at)
        at += _ATTRIBUTE.size
        if form == _SIZED:
            yield attribute, info[at : at + size]
            at += size


def _spills(cubin: Elf, name: str, section: int) -> Optional[tuple[int, int]]:
    """The bytes that its marked instructions store and load. None if it has no mark."""
    info = cubin.content(cubin.number_of(f".nv.info.{name}"))
    marks = b"".join(data for attribute, data in _attributes(info) if attribute == _ANNOTATIONS)
    pairs = _PAIR.iter_unpack(marks[: len(marks) - len(marks) % _PAIR.size])
    code, moved = cubin.content(section), {_STORE_LOCAL: 0, _LOAD_LOCAL: 0}
    for offset in (offset for kind, offset in pairs if kind == _SPILL):
        instruction = int.from_bytes(code[offset : offset + 16], "little")
        if (operation := instruction & 0xFFF) in moved:
            moved[operation] += _WIDTHS[instruction >> 73 & 7]
    return (moved[_STORE_LOCAL], moved[_LOAD_LOCAL]) if any(moved.values()) else None

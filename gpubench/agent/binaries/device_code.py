"""The GPU code in a file that a build has made, and what its kernels take of a card."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from struct import Struct

from gpubench.agent.binaries import formats, images
from gpubench.agent.binaries.compression import Hidden, Unpacker
from gpubench.agent.binaries.fatbin import Image, ImageKind
from gpubench.agent.binaries.span import Span, Unreadable
from gpubench.contract.build import Kernel
from gpubench.contract.errors import HostError
from gpubench.contract.site import Site

_LARGEST = 1 << 30
# An entry of .nv.info: its form, its attribute, and a value or else the size of what follows.
_ATTRIBUTE, _OF_FUNCTION = Struct("<BBH"), Struct("<II")
_SIZED, _FRAME_SIZE, _REGISTERS = 4, 0x11, 0x2F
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
    """Of a cubin's kernels, by their mangled names. It does not say how much they spill."""
    cubin = images.cubin(content)
    found, info, at = {}, cubin.content(cubin.number_of(".nv.info")), 0
    while at < len(info):
        form, attribute, size = _ATTRIBUTE.unpack_from(info, at)
        at += _ATTRIBUTE.size
        if form == _SIZED and attribute in (_FRAME_SIZE, _REGISTERS):
            symbol, value = _OF_FUNCTION.unpack_from(info, at)
            found[cubin.symbol_name(symbol), attribute] = value
        at += size if form == _SIZED else 0
    reserved = _RESERVED_SHARED if image.arch.number >= 90 else 0
    for name in cubin.kernel_sections():
        yield Kernel(
            name,
            str(image.arch),
            registers=found.get((name, _REGISTERS), 0),
            shared_bytes=max(0, cubin.size_of(f".nv.shared.{name}") - reserved),
            stack_bytes=found.get((name, _FRAME_SIZE), 0),
            spills_known=False,
        )

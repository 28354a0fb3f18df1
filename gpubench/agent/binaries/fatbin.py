"""nvcc's containers: one for each source file, with an image for each target.

NVIDIA does not document the layout. The tests hold it against cuobjdump.
"""

from collections.abc import Iterator
from struct import Struct
from typing import Literal, NamedTuple

from gpubench.agent.binaries.span import Span, Unloadable, Unreadable
from gpubench.contract.arch import Arch

MAGIC = b"\x50\xed\x55\xba"
VERSION = 1

# Magic, version, header size, size of the entries.
CONTAINER = Struct("<4sHHQ")
# Kind, header size, padded size, compressed size, minor, major, architecture, flags, full size.
_ENTRY = Struct("<H2xIQI4xHHI8xQ8xQ")

ImageKind = Literal["cubin", "ptx", "lto"]
Compression = Literal["", "lz4", "zstd"]

_KINDS: dict[int, ImageKind] = {1: "ptx", 2: "cubin", 8: "lto"}
_LZ4, _ZSTD, _EXACT, _FAMILY = 0x2000, 0x8000, 0x100000, 0x200000


class Image(NamedTuple):
    kind: ImageKind
    arch: Arch
    payload: Span
    size: int  # once decompressed
    version: tuple[int, int] = (0, 0)  # of the PTX language
    compression: Compression = ""
    entry: Span = Span.of_bytes(b"")  # the payload with its header

    def __str__(self) -> str:
        prefix = {"cubin": "sm", "ptx": "compute", "lto": "lto"}[self.kind]
        return f"{prefix}_{self.arch.number}{self.arch.suffix}"


class Container(NamedTuple):
    images: tuple[Image, ...]
    unknown: str = ""  # why it cannot be judged at all
    doubt: str = ""  # why it cannot be judged unless one of its images runs
    unloadable: bool = False  # what is `unknown` is that it is broken

    def spoiled_by(self, error: Unreadable) -> "Container":
        return self._replace(unknown=str(error), unloadable=isinstance(error, Unloadable))


def containers(section: Span) -> Iterator[Container]:
    """What cannot be read ends the list as an unknown container: nothing after it can be placed."""
    offset = 0
    try:
        while (offset := _after_padding(section, offset)) < section.size:
            magic, version, header, size = section.unpack(CONTAINER, offset, "a container")
            if magic != MAGIC:
                raise Unloadable(f"damaged: no container starts at byte {section.start + offset:,}")
            if version != VERSION:
                raise Unreadable(f"unknown container version {version}")
            if header < CONTAINER.size:
                raise Unloadable(f"damaged: a container's header has {header} bytes")
            yield _container(section.part(offset + header, size, "a container"))
            offset += header + size
    except Unreadable as error:
        yield Container(()).spoiled_by(error)


def _after_padding(section: Span, offset: int) -> int:
    step = 64
    while offset < section.size:
        block = section.read(offset, min(step, section.size - offset), "padding")
        rest = block.lstrip(b"\0")
        offset += len(block) - len(rest)
        if rest:
            break
        step = 1 << 16
    return offset


def _container(body: Span) -> Container:
    images, doubt, offset = [], "", 0
    try:
        while offset < body.size:
            fields = body.unpack(_ENTRY, offset, "an image's header")
            kind, header, padded, packed, minor, major, number, flags, full = fields
            if header < _ENTRY.size:
                raise Unloadable(f"damaged: an image's header has {header} bytes")
            entry = body.part(offset, header + padded, "an image")
            offset += entry.size
            if kind not in _KINDS or not 10 <= number < 1000:
                doubt = f"unknown kind of image: {kind}, for architecture {number}"
                continue
            compression: Compression = "zstd" if flags & _ZSTD else "lz4" if flags & _LZ4 else ""
            arch = Arch(number, "a" if flags & _EXACT else "f" if flags & _FAMILY else "")
            payload = entry.part(header, packed if compression else padded, "an image")
            size = full if compression else padded
            images.append(
                Image(_KINDS[kind], arch, payload, size, (major, minor), compression, entry)
            )
    except Unreadable as error:
        return Container(tuple(images), doubt=doubt).spoiled_by(error)
    return Container(tuple(images), doubt=doubt)

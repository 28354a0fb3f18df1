"""What is inside a cubin or a PTX text: its target, its toolkit and its kernels."""

import re
from typing import NamedTuple, Optional

from gpubench.agent.binaries.elf import CUDA, Elf
from gpubench.agent.binaries.fatbin import Image, ImageKind
from gpubench.agent.binaries.span import Span, Unreadable
from gpubench.contract.arch import Arch

_RELEASE = re.compile(rb"release (\d{1,2}\.\d{1,2})")
_TARGET = re.compile(rb"-arch sm_\d+([af]?)")
_PTX_HEADING = re.compile(rb"^\.version (\d{1,2})\.(\d{1,2})\s+\.target (sm_\w+)", re.MULTILINE)
_PTX_KERNEL = re.compile(rb"\.entry\s+([\w$]+)\s*\(")
_PTX_FUNCTION = re.compile(rb"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)[^;{]*\{")
_PTX_CODE = re.compile(rb"\.(?:entry|func)\b")
_SOURCE = re.compile(rb"(?:_INTERNAL|_GLOBAL__N_)_[0-9a-f]{8}_\d+_(\w{1,200}?)_cu_")

_BLOCK, _LONGEST_NAME = 1 << 22, 1 << 16
# The cubin ABIs, and in each the shift of the architecture and the bit of an `a` target.
_FLAGS = {7: (0, 0x800), 8: (8, 0x8)}
# The first driver that reads each PTX, where that is not CUDA (major + 4).minor.
_PTX_NEEDS = {(8, 6): "12.7", (8, 7): "12.8", (8, 8): "12.9"}


class Glance(NamedTuple):
    has_code: bool
    cuda: str = ""  # the release that compiled it, if it says


def glance(kind: ImageKind, content: Span) -> Glance:
    if kind == "ptx":
        return Glance(any(map(_PTX_CODE.search, content.blocks(1 << 16, overlap=8))))
    elf = cubin(content)
    if elf.abi == 7:  # which has the release in place of ELF's version
        release = f"{elf.version // 10}.{elf.version % 10}" if 80 <= elf.version < 130 else ""
    else:
        found = _RELEASE.search(elf.notes())
        release = found[1].decode() if found else ""
    return Glance(elf.has_code, release)


def kernels(kind: ImageKind, content: Span) -> set[str]:
    """Their mangled names."""
    if kind == "ptx":
        blocks = content.blocks(_BLOCK, overlap=_LONGEST_NAME)
        return {name.decode() for block in blocks for name in _PTX_KERNEL.findall(block)}
    return set(cubin(content).kernel_sections())


def functions(kind: ImageKind, content: Span) -> set[str]:
    """The mangled names of its kernels, and of the device functions that have code of their own."""
    if kind == "ptx":
        return {name.decode() for name in _PTX_FUNCTION.findall(content.head(content.size))}
    return {name for name in cubin(content).functions() if not name.startswith("$")}


def source_name(kind: ImageKind, content: Span) -> str:
    """Its source file's name without the suffix, if nvcc has put that into a private symbol."""
    names = content.head(content.size) if kind == "ptx" else cubin(content).symbol_names
    found = _SOURCE.search(names)
    return found[1].decode() if found else ""


def cuda_for_ptx(version: tuple[int, int]) -> str:
    """The oldest CUDA whose driver compiles this PTX. Empty for a language newer than we know."""
    major, minor = version
    if major < 7:
        return "10.2"
    return _PTX_NEEDS.get(version, f"{major + 4}.{minor}") if major <= 9 else ""


def bare_cubin(content: Span) -> Image:
    elf = cubin(content)
    if elf.abi not in _FLAGS:
        raise Unreadable(f"unknown cubin version {elf.abi}")
    shift, exact = _FLAGS[elf.abi]
    named = _TARGET.search(elf.notes())  # CUDA 13 has the suffix nowhere in the header
    suffix = named[1].decode() if named else "a" if elf.flags & exact else ""
    return Image("cubin", Arch(elf.flags >> shift & 0xFF, suffix), content, content.size)


def bare_ptx(content: Span) -> Optional[Image]:
    heading = _PTX_HEADING.search(content.head(1 << 14))
    if heading is None or (arch := Arch.parse(heading[3].decode())) is None:
        return None
    return Image("ptx", arch, content, content.size, (int(heading[1]), int(heading[2])))


def cubin(content: Span) -> Elf:
    if content.head(4) != b"\x7fELF" or (elf := Elf(content)).machine != CUDA:
        raise Unreadable("an image is damaged, or encoded in an unknown way")
    return elf

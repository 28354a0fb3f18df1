"""The kinds of file that hold GPU code: ELF files, archives, wheels, and nvcc's own outputs."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Callable, NamedTuple

from gpubench.agent.binaries import elf, fatbin, images
from gpubench.agent.binaries.elf import Elf
from gpubench.agent.binaries.fatbin import Container
from gpubench.agent.binaries.span import Span, Unloadable, Unreadable
from gpubench.contract.errors import Error

_ARCHIVE, _THIN_ARCHIVE = b"!<arch>\n", b"!<thin>\n"
_MAGICS = (elf.MAGIC, fatbin.MAGIC, _ARCHIVE)
_LIBRARY_NAME = re.compile(r"\.(so(\.\d+)*|a|o|cubin|fatbin|ptx|whl)$")
_LINKER_SCRIPT = re.compile(rb"^\s*(GROUP|INPUT) ?\(", re.MULTILINE)
_MEMBER_HEADER = 60


class ParsedFile(NamedTuple):
    containers: tuple[Container, ...] = ()
    objects: tuple[Span, ...] = ()  # the host's ELF files in it
    machine: str = ""  # their CPU


def is_candidate(name: str, start: bytes) -> bool:
    """Whether a file that was not asked for by name deserves a line."""
    return start.startswith(_MAGICS) or bool(_LIBRARY_NAME.search(name))


def read(span: Span) -> ParsedFile:
    """Headers only. Whatever is wrong with the file becomes an unknown container."""
    try:
        start = span.head(1024)
        if start.startswith(_ARCHIVE):
            return _archive(span)
        return _single(span, start)
    except Unreadable as error:
        return unreadable(error)


def unreadable(error: Unreadable) -> ParsedFile:
    return ParsedFile((Container(()).spoiled_by(error),))


def _single(span: Span, start: bytes) -> ParsedFile:
    if start.startswith(elf.MAGIC):
        return _elf(span)
    if start.startswith(fatbin.MAGIC):
        return ParsedFile(tuple(fatbin.containers(span)))
    if ptx := images.bare_ptx(span):
        return ParsedFile((Container((ptx,)),))
    if start.startswith(_THIN_ARCHIVE):
        raise Unreadable("a thin archive only names its objects: inspect those")
    if _LINKER_SCRIPT.search(start):
        return ParsedFile()
    if len(start) < len(_ARCHIVE):
        raise Unloadable(f"truncated: it has {len(start)} bytes")
    raise Unloadable(f"foreign: not a Linux library, since it starts with {start[:12]!r}")


def _elf(span: Span) -> ParsedFile:
    file = Elf(span)
    if file.machine == elf.CUDA:
        return ParsedFile((Container((images.bare_cubin(span),)),))
    linked, relocatable = file.named(".nv_fatbin", "__nv_relfatbin").values()
    # After a device link its inputs are still there, but only its output is ever loaded.
    found = [c for section in linked or relocatable for c in fatbin.containers(section)]
    if relocatable and not linked and not file.relocatable:
        found.append(Container((), "it was compiled with -rdc, and has had no device link"))
    return ParsedFile(tuple(found), (span,), elf.MACHINES.get(file.machine, ""))


def _archive(span: Span) -> ParsedFile:
    parts, offset = [], len(_ARCHIVE)
    try:
        while offset < span.size:
            header = span.read(offset, _MEMBER_HEADER, "a member's header")
            size = header[48:58].strip()
            if not (size.isdigit() and header.endswith(b"`\n")):
                raise Unloadable(f"damaged: no member starts at byte {offset:,}")
            member = span.part(offset + _MEMBER_HEADER, int(size), "a member")
            offset += _MEMBER_HEADER + member.size + member.size % 2
            if header[:16].strip() not in (b"/", b"//", b"/SYM64/"):  # the archive's own tables
                parts.append(_member(member))
    except Unreadable as error:
        parts.append(unreadable(error))
    return ParsedFile(
        tuple(container for part in parts for container in part.containers),
        tuple(item for part in parts for item in part.objects),
        next((part.machine for part in parts if part.machine), ""),
    )


def _member(span: Span) -> ParsedFile:
    try:
        return _single(span, span.head(1024))
    except Unreadable as error:
        return unreadable(Unreadable(f"a member is {error}"))


def in_wheel(
    path: str, tick: Callable[[str, int, int], None]
) -> Iterator[tuple[str, int, ParsedFile]]:
    """Each library's name, size and content, which can be read until the next is asked for.

    Headers are spread all over a library and deflate cannot seek, so each passes through an unnamed
    file; not in /tmp, which may be memory.
    """
    import zipfile

    folder = None if "TMPDIR" in os.environ or not os.access("/var/tmp", os.W_OK) else "/var/tmp"
    try:
        wheel = zipfile.ZipFile(path)
    except Exception as error:  # zipfile has no one family of errors
        yield "", os.path.getsize(path), unreadable(Unloadable(f"truncated or damaged: {error}"))
        return
    with wheel:
        for member in sorted(wheel.infolist(), key=lambda member: member.filename):
            name, size = member.filename, member.file_size
            with ExitStack() as stack:
                try:
                    source = stack.enter_context(wheel.open(member))
                    block = source.read(len(_ARCHIVE))
                    if not is_candidate(name, block):
                        continue
                    if 2 * size > shutil.disk_usage(folder or tempfile.gettempdir()).free:
                        raise Unreadable("there is no room to unpack it; set TMPDIR")
                    copy = stack.enter_context(tempfile.TemporaryFile(dir=folder))
                    while block:
                        tick(name, copy.tell(), size)
                        copy.write(block)
                        block = source.read(1 << 22)
                    copy.flush()
                except Error:
                    raise
                except Exception as error:
                    yield name, size, unreadable(Unreadable(f"cannot be unpacked: {error}"))
                else:
                    yield name, size, read(Span.of_file(copy.fileno()))

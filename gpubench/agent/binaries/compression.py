"""Decompresses images with the system's liblz4 and libzstd, or else with cuobjdump."""

import ctypes
import mmap
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Optional

from gpubench.agent.binaries import fatbin
from gpubench.agent.binaries.fatbin import Image
from gpubench.agent.binaries.span import Span, Unloadable
from gpubench.agent.process import commands
from gpubench.contract.site import Site
from gpubench.contract.toolchain import find_tool

_TIMEOUT_S = 60


class Hidden(Exception):
    """An image may be sound, but we cannot look inside it. The text says why."""


class Unpacker:
    def __init__(self, site: Site, env: Mapping[str, str]) -> None:
        self._site, self._env = site, env

    def open(self, image: Image, largest: int) -> Span:
        """`largest` bounds the memory that this may take."""
        if not image.compression:
            return image.payload
        if not image.size:
            raise Unloadable(f"damaged: its {image} image claims to be empty")
        if image.size + image.payload.size > largest:
            raise Hidden("too large to decompress")
        if function := _system_function(image.compression):
            return _in_memory(function, image)
        if self._cuobjdump:
            return self._extracted(self._cuobjdump, image)
        raise Hidden(f"compressed, and the host has neither lib{image.compression} nor cuobjdump")

    @cached_property
    def _cuobjdump(self) -> Optional[str]:
        return find_tool("cuobjdump", self._site, self._env)

    def _extracted(self, cuobjdump: str, image: Image) -> Span:
        """Hands it this one image, so that its time does not grow with the library."""
        with tempfile.TemporaryDirectory(prefix="gpubench-") as folder:
            source = Path(folder, "image.fatbin")
            header = (fatbin.MAGIC, fatbin.VERSION, fatbin.CONTAINER.size, image.entry.size)
            with source.open("wb") as file:
                file.write(fatbin.CONTAINER.pack(*header))
                file.writelines(image.entry.blocks(1 << 20))
            command = [cuobjdump, "-xptx" if image.kind == "ptx" else "-xelf", "all", source.name]
            with suppress(OSError, ValueError):
                done = commands.run(command, self._env, cwd=source.parent, timeout_s=_TIMEOUT_S)
                if not done.returncode:
                    (extracted,) = set(source.parent.iterdir()) - {source}
                    return Span.of_bytes(extracted.read_bytes())
        raise Hidden(f"compressed, and {cuobjdump} cannot read it")


@cache
def _system_function(compression: str) -> Any:
    """Both functions check their input, and write no more than they are allowed to."""
    pointer, size, number = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    try:
        if compression == "lz4":
            function = ctypes.CDLL("liblz4.so.1").LZ4_decompress_safe
            function.argtypes, function.restype = [pointer, pointer, number, number], number
        else:
            function = ctypes.CDLL("libzstd.so.1").ZSTD_decompress
            function.argtypes, function.restype = [pointer, size, pointer, size], size
    except (OSError, AttributeError):
        return None
    return function


def _in_memory(function: Any, image: Image) -> Span:
    packed = image.payload.head(image.payload.size)
    unpacked = mmap.mmap(-1, image.size)  # pages that a false size leaves untouched cost nothing
    address = ctypes.addressof(ctypes.c_char.from_buffer(unpacked))
    if image.compression == "lz4":
        written = function(packed, address, len(packed), image.size)
    else:
        written = function(address, image.size, packed, len(packed))
    if written != image.size:
        raise Unloadable(f"damaged: its {image} image does not decompress")
    return Span.of_bytes(unpacked)

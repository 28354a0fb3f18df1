"""A range of bytes that is read only where it is looked at, and never beyond its end."""

import os
from collections.abc import Iterator
from struct import Struct
from typing import Any, Callable, NamedTuple

_LARGEST_READ = 1 << 30


class Unreadable(Exception):
    """A file is truncated, damaged, or in a form that we do not know. The text says which."""


class Unloadable(Unreadable):
    """The fault is certainly the file's. An unknown version, in contrast, may be newer than we."""


class Span(NamedTuple):
    fetch: Callable[[int, int], bytes]  # by offset and size
    start: int
    size: int

    @classmethod
    def of_file(cls, descriptor: int) -> "Span":
        """Not mapped: a mapped file that shrinks, as in a reinstall, kills its reader."""
        size = os.fstat(descriptor).st_size
        return cls(lambda offset, count: os.pread(descriptor, count, offset), 0, size)

    @classmethod
    def of_bytes(cls, data: Any) -> "Span":
        return cls(lambda offset, count: data[offset : offset + count], 0, len(data))

    def part(self, offset: int, size: int, what: str) -> "Span":
        if offset + size > self.size:
            raise Unloadable(
                f"truncated or damaged: {what} should end at byte {offset + size:,} "
                f"of {self.size:,}"
            )
        return Span(self.fetch, self.start + offset, size)

    def read(self, offset: int, size: int, what: str) -> bytes:
        start = self.part(offset, size, what).start
        if size > _LARGEST_READ:
            raise Unloadable(f"damaged: {what} claims {size:,} bytes")
        data = self.fetch(start, size)
        if len(data) < size:
            raise Unloadable("truncated while it was being read")
        return data

    def head(self, size: int) -> bytes:
        return self.read(0, min(size, self.size), "its start")

    def unpack(self, layout: Struct, offset: int, what: str) -> tuple[Any, ...]:
        return layout.unpack(self.read(offset, layout.size, what))

    def blocks(self, size: int, overlap: int = 0) -> Iterator[bytes]:
        for offset in range(0, self.size, size):
            yield self.read(offset, min(size + overlap, self.size - offset), "a block")

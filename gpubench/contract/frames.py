"""The framing of the pipe: a JSON header, then the binary blobs that it refers to."""

import json
import os
import struct
from collections.abc import Sequence
from typing import Any, Callable

# Each end sends something at least this often, and gives the other up after this much silence.
HEARTBEAT_S = 2.0
SILENCE_S = 20.0

READY = b"<gpubench-ready>\n"  # the agent's last words before the first frame

_LENGTH = struct.Struct("!I")
_OPENING = b"[{"


class StrayBytes(ValueError):
    """Something else has written to the pipe. Its argument is how that begins."""


def pack(header: dict[str, Any], blobs: Sequence[bytes] = ()) -> bytes:
    text = json.dumps([header, [len(blob) for blob in blobs]], separators=(",", ":")).encode()
    return b"".join((_LENGTH.pack(len(text)), text, *blobs))


def unpack(read: Callable[[int], bytes]) -> tuple[dict[str, Any], list[bytes]]:
    """The next frame that is not a heartbeat. `read(n)` returns exactly n bytes, or raises."""
    while True:
        start = read(_LENGTH.size + len(_OPENING))
        if not start.endswith(_OPENING):  # or text would be taken for a length of gigabytes
            raise StrayBytes(start)
        (length,) = _LENGTH.unpack_from(start)
        header, sizes = json.loads(_OPENING + read(length - len(_OPENING)))
        if header:
            return header, [read(size) for size in sizes]


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


HEARTBEAT = pack({})

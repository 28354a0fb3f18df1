"""The user's keyboard and screen, or standard input, connected to a program of a job.

They have a pipe of their own: what is typed must stay out of the journal, and a program that reads
slowly must hold up no heartbeat. It carries frames, each of which is one of the events below.
"""

from typing import Callable, NamedTuple

from gpubench.contract import codec, frames


class Window(NamedTuple):
    """The user's terminal."""

    term: str  # its TERM
    rows: int
    columns: int


@codec.event
class ConsoleReady(NamedTuple):
    """In the journal: the job waits for the laptop to start this command, which is the pipe."""

    command: tuple[str, ...]


@codec.event
class ConsoleData(NamedTuple):
    """Empty at the end. A pipe that closes before that is broken, and the job is stopped."""

    data: bytes


@codec.event
class Consumed(NamedTuple):
    """The program has been given one more piece of input, so the laptop may send another."""


@codec.event
class Resized(NamedTuple):
    window: Window


def pack(message: object) -> bytes:
    blobs: list[bytes] = []
    return frames.pack(codec.encode_event(message, blobs), blobs)


def unpack(read: Callable[[int], bytes]) -> object:
    return codec.decode_event(*frames.unpack(read))

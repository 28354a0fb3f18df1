"""A job's events, one JSON object a line. The job's `job.json` carries the format's version."""

import json
from collections.abc import Iterator
from typing import NamedTuple, Optional

from gpubench.contract import codec
from gpubench.contract.errors import HostError, Problem

# As the `program` of an `Output` that belongs to no test or bench.
BUILD_OUTPUT = 0


@codec.event
class JournalLines(NamedTuple):
    lines: bytes


@codec.event
class Output(NamedTuple):
    """A piece of a program's output. Bytes that are not UTF-8 travel as surrogate escapes."""

    program: int
    text: str
    stderr: bool = False


@codec.event
class Finished(NamedTuple):
    """Always the last event. By now no process of the job is left."""

    time: float
    problem: Optional[Problem] = None
    left_files: bool = False


class DamagedLine(NamedTuple):
    """Stands for a damaged line. What follows may refer to events that are lost."""


def damage_of(journal: str) -> Problem:
    return HostError(
        "the job's journal is damaged, so its result is incomplete",
        where=journal,
        fix="see whether the host lost power or has a failing disk, then run it again",
    ).problem


def events_in(lines: bytes) -> Iterator[object]:
    for line in lines.splitlines():
        try:
            event = codec.decode_event(json.loads(line)) if line else None
        except (KeyError, TypeError, ValueError):
            event = DamagedLine()
        if event is not None:
            yield event

"""A job's events, one JSON object a line. The job's `job.json` carries the format's version."""

import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Optional

from gpubench.agent import codec
from gpubench.agent.errors import Problem

_BATCH_BYTES = 1 << 20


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


_FINISHED = b'{"event": "Finished"'


class Journal:
    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self._writing = threading.RLock()

    def append(self, event: object) -> None:
        # Each event begins with a newline too, so that a line cut short cannot swallow the next.
        line = f"\n{json.dumps(codec.encode_event(event))}\n".encode()
        with self._writing:
            try:
                while line:
                    line = line[self._file.write(line) :]
            except OSError as error:
                error.filename = str(self._file.name)
                raise

    def close(self) -> None:
        self._file.close()


def read_lines(path: Path, offset: int) -> bytes:
    """Whole lines from `offset` on: about a batch, or one line if that is longer."""
    with path.open("rb") as file:
        file.seek(offset)
        data = file.read(_BATCH_BYTES) + file.readline()
    return data[: data.rfind(b"\n") + 1]


def events_in(lines: bytes) -> Iterator[object]:
    for line in lines.splitlines():
        try:
            event = codec.decode_event(json.loads(line)) if line else None
        except ValueError:
            continue
        if event is not None:
            yield event


def finish_in(lines: bytes) -> Optional[Finished]:
    last = lines.rstrip().rpartition(b"\n")[2]
    events = events_in(last) if last.startswith(_FINISHED) else iter(())
    return next((event for event in events if isinstance(event, Finished)), None)


def finish_of(path: Path) -> Optional[Finished]:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _BATCH_BYTES))
        return finish_in(file.read())

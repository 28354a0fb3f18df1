"""A trace's events in the order of time, each launch with the GPU's work that it caused.

The profiler writes one kind of event after another, so they are sorted in a file, not in memory.
"""

import re
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

PYTHON, OPERATOR, ANNOTATION, LAUNCH = range(4)

_KINDS = {
    "python_function": PYTHON,
    "cpu_op": OPERATOR,
    "user_annotation": ANNOTATION,
    "cuda_runtime": LAUNCH,
    "cuda_driver": LAUNCH,
}
_BATCH = 2000
_BUILT_IN = re.compile(r"<built-in (?:method|function) (\w+)")
_TYPES = {"c10::BFloat16": "bf16", "c10::Half": "fp16", "float": "fp32", "double": "fp64"}
_TYPES |= {"long int": "int64", "int": "int32", "signed char": "int8", "unsigned char": "uint8"}
_TYPES["TensorList"] = ""
# A driver's call may repeat the runtime's, under the same correlation id.
_IN_ORDER = f"""
    SELECT thread, start, length, kind, name, shapes, 0, 0, 0 FROM spans
    UNION ALL
    SELECT thread, start, 0, {LAUNCH}, name, '', kernel, count(*), sum(length)
    FROM work JOIN launches USING (correlation) GROUP BY correlation, kernel
    ORDER BY 1, 2, 3 DESC, 4
"""


class TimedEvent(NamedTuple):
    thread: str
    start: float
    length: float
    kind: int
    name: str
    shapes: str  # of an operator
    kernel: int  # these three are a launch's: one kernel that it ran, how often, and how long
    calls: int
    total_us: float


class Timeline:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file
        self._database.executescript("""
            CREATE TABLE spans (thread, start, length, kind, name, shapes);
            CREATE TABLE launches (correlation INTEGER PRIMARY KEY, thread, start, name);
            CREATE TABLE work (correlation INTEGER, kernel, length);
        """)
        self._rows: dict[str, list[tuple[Any, ...]]] = {"spans": [], "launches": [], "work": []}

    def close(self) -> None:
        self._database.close()

    def add_work(self, event: dict[str, Any], kernel: int) -> None:
        if (correlation := _correlation(event)) is not None:
            self._add("work", (correlation, kernel, event["dur"]))

    def add(self, event: dict[str, Any]) -> None:
        """Of the CPU's events, those that tell where a launch came from."""
        if (kind := _KINDS.get(event.get("cat", ""))) is None:
            return
        thread, name = f"{event.get('pid')} {event.get('tid')}", event["name"]
        if kind != LAUNCH:
            name = found[1] if (found := _BUILT_IN.match(name)) else name
            shapes = _shapes(event.get("args") or {}) if kind == OPERATOR else ""
            self._add("spans", (thread, event["ts"], event["dur"], kind, name, shapes))
        elif (correlation := _correlation(event)) is not None:
            self._add("launches", (correlation, thread, event["ts"], name))

    def in_order(self) -> Iterator[TimedEvent]:
        """Thread by thread. An event comes before those inside it."""
        for table in self._rows:
            self._flush(table)
        return map(TimedEvent._make, self._database.execute(_IN_ORDER))

    def _add(self, table: str, row: tuple[Any, ...]) -> None:
        self._rows[table].append(row)
        if len(self._rows[table]) >= _BATCH:
            self._flush(table)

    def _flush(self, table: str) -> None:
        if rows := self._rows[table]:
            marks = ",".join("?" * len(rows[0]))
            self._database.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", rows)
            rows.clear()


def _correlation(event: dict[str, Any]) -> int | None:
    return (
        arguments.get("correlation") if isinstance(arguments := event.get("args"), dict) else None
    )


def _shapes(arguments: dict[str, Any]) -> str:
    """Its tensors, as in `bf16[8, 576], bf16[576, 960]`."""
    inputs = zip(arguments.get("Input type", ()), arguments.get("Input Dims", ()), strict=False)
    return ", ".join(
        f"{_TYPES.get(t, t.removeprefix('c10::'))}{dims}" for t, dims in inputs if dims
    )

"""Sums the GPU's work in a torch profiler trace, and finds where it was launched."""

import gzip
import json
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TextIO

from gpubench.contract.errors import Failed
from gpubench.contract.traces import LaunchSite
from gpubench.results import launch_sites
from gpubench.results.record import KernelTime, Trace
from gpubench.results.timeline import Timeline
from gpubench.results.traced_code import TracedCode
from gpubench.storage.json_stream import JsonScanner

# Not gpu_user_annotation: those spans cover the kernels, which would count twice.
_ON_THE_GPU = ("kernel", "gpu_memcpy", "gpu_memset", "Kernel", "Memcpy", "Memset")
_BLOCK = 1 << 20
_MISSHAPEN = (AttributeError, KeyError, RecursionError, TypeError, ValueError, sqlite3.Error)


def summarize(path: Path, name: str, sources: Path | None = None) -> Trace:
    """`name` is what the run calls the file, and `sources` its folder of source files."""
    try:
        with _open(path) as file, closing(Timeline()) as timeline:
            span_us, kernels = _sum(_events(JsonScanner(file, _BLOCK)), timeline)
            names = [kernel.name for kernel in kernels]
            found = (
                launch_sites.find(timeline.in_order(), names, TracedCode(sources)) if names else []
            )
    except (EOFError, OSError, sqlite3.OperationalError, zlib.error) as error:
        raise Failed(f"{name} cannot be read: {error}") from None
    except _MISSHAPEN as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else str(error)
        raise Failed(f"{name} is cut short, or is not a profiler trace: {cause}") from None
    ranked = sorted(kernels, key=lambda kernel: -kernel.total_us)
    places = {kernel.name: place for place, kernel in enumerate(ranked)}
    sites = tuple(site._replace(kernel=places[names[site.kernel]]) for site in found)
    return Trace(name, span_us, tuple(ranked), sites + _unplaced(ranked, sites))


def _sum(events: Iterator[Any], timeline: Timeline) -> tuple[float, list[KernelTime]]:
    """The span of the GPU's work, and its kernels in the order of their numbers in `timeline`."""
    numbers: dict[str, int] = {}
    totals: dict[str, float] = {}
    calls: Counter[str] = Counter()
    first, last = float("inf"), float("-inf")
    for event in (event for event in events if event.get("ph") == "X"):
        if event.get("cat") not in _ON_THE_GPU:
            timeline.add(event)
            continue
        kernel, start, length = str(event["name"]), event["ts"], event["dur"]
        totals[kernel] = totals.get(kernel, 0.0) + length
        calls[kernel] += 1
        first, last = min(first, start), max(last, start + length)
        timeline.add_work(event, numbers.setdefault(kernel, len(numbers)))
    kernels = [KernelTime(kernel, calls[kernel], round(us, 3)) for kernel, us in totals.items()]
    return round(last - first, 3) if kernels else 0.0, kernels


def _unplaced(kernels: list[KernelTime], sites: tuple[LaunchSite, ...]) -> tuple[LaunchSite, ...]:
    """Work whose launch is not in the trace, so that the phases add up to the whole."""
    rest = [LaunchSite(at, "", each.calls, each.total_us) for at, each in enumerate(kernels)]
    for site in sites:
        left = rest[site.kernel]
        total_us = round(left.total_us - site.total_us, 3)
        rest[site.kernel] = left._replace(calls=left.calls - site.calls, total_us=total_us)
    return tuple(site for site in rest if site.calls)


def _open(path: Path) -> TextIO:
    with path.open("rb") as file:
        compressed = file.read(2) == b"\x1f\x8b"
    if compressed:
        return gzip.open(path, "rt", encoding="utf-8", errors="replace")
    return path.open(encoding="utf-8", errors="replace")


def _events(scanner: JsonScanner) -> Iterator[Any]:
    """A trace is a list of events, or an object that holds one as `traceEvents`."""

    def expect(mark: str) -> None:
        if not scanner.take(mark):
            raise ValueError("it has no list of `traceEvents`")

    if scanner.take("{"):
        while scanner.value() != "traceEvents":
            expect(":")
            scanner.value()
            expect(",")
        expect(":")
    expect("[")
    return scanner.items()

"""`gpubench load` beside a paced server's own clock, and the summary of a 1 GB trace.

    .venv/bin/python -m benchmarks.load_generator

The server has one core and all of gpubench another. The server notes when each request arrived,
and when it sent its first and its last token; those times are the truth here.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.reporting import Target, conclude, print_machine, print_table
from gpubench.agent.load.traces import traced_sources
from tests.rig.paced_server import Running
from tests.rig.project import Project

STREAMS, WAVES, TTFT_MS = 256, 2, 500
TRACE = Path(__file__).parents[1] / "tests/results/traces/decode-TP-0.trace.json.gz"
SUMMARIZE = """
import pathlib, re, sys
from gpubench.results.traces import summarize
path = pathlib.Path(sys.argv[1])
sites = summarize(path, "trace", path.with_name("sources")).sites
calls = sum(site.calls for site in sites if site.source or site.in_graph)
print(calls, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


class Outcome(NamedTuple):
    reported: dict[str, Any]
    errors: dict[str, float]  # against the server's clock
    chunks_per_s: float

    @property
    def worst(self) -> float:
        return max(map(abs, self.errors.values()))

    @property
    def warned(self) -> bool:
        return any("generator" in warning for warning in self.reported["warnings"])


def measure(project: Project, server_core: int, tpot_ms: float, tokens: int) -> Outcome:
    count = STREAMS * WAVES
    with closing(Running(project.folder, ttft_ms=TTFT_MS, tpot_ms=tpot_ms)) as server:
        os.sched_setaffinity(server.process.pid, {server_core})
        load = ("--concurrency", STREAMS, "--requests", count, "--output-len", tokens)
        (reported,) = project.json("load", server.url, *load, "--warmup", 8)["serving"]["levels"]
        served = server.requests()[-count:]
    seconds = max(r["last"] for r in served) - min(r["arrived"] for r in served)
    truth = {
        "output_throughput": count * tokens / seconds,
        "median_ttft_ms": median(r["first"] - r["arrived"] for r in served) * 1e3,
        "median_tpot_ms": median(r["last"] - r["first"] for r in served) * 1e3 / (tokens - 1),
        "median_e2el_ms": median(r["last"] - r["arrived"] for r in served) * 1e3,
    }
    errors = {name: reported[name] / value - 1 for name, value in truth.items()}
    return Outcome(reported, errors, reported["output_throughput"])


def large_trace(folder: Path) -> Target:
    """The recorded trace's events, over and over, each time later and with new correlation ids."""
    text = gzip.decompress(TRACE.read_bytes())
    events = text[text.index(b"[", text.index(b'"traceEvents"')) + 1 : text.rindex(b"]")] + b","
    copies, path = 10**9 // len(events) + 1, folder / "large.trace.json.gz"
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.write(b'{"traceEvents": [')
        for number in range(10_000, 10_000 + copies):
            later = events.replace(b'"ts": 73313715', b'"ts": 733%d' % number)
            file.write(later.replace(b'"correlation": ', b'"correlation": %d' % number))
        file.write(b"{}]}")
    traced_sources.copy([TRACE], [str(TRACE.parent)], lambda path: path, folder / "sources")
    started = time.monotonic()
    printed = subprocess.check_output([sys.executable, "-c", SUMMARIZE, path])
    calls, peak_kib = map(int, printed.split())
    tally = json.loads(TRACE.with_name("decode-tally.json").read_text())
    assert calls == copies * sum(kernel["calls"] for kernel in tally.values())
    print(f"\n1 GB trace: {calls:,} kernel calls in {time.monotonic() - started:.0f} s")
    return Target("memory for a 1 GB trace", peak_kib * 1024 / 1e6, 100, " MB")


def main() -> None:
    print_machine()
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        sys.exit("this needs two cores")
    os.sched_setaffinity(0, {cores[0]})
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder)) as project:
        paces = ((25, 200), (10, 500), (5, 600), (0.1, 400))
        outcomes = {tpot: measure(project, cores[-1], tpot, tokens) for tpot, tokens in paces}
        print_table(
            ("ms a token", "Chunks/s", "Busy", "tokens/s", "TTFT", "TPOT", "Latency", "Warned"),
            [
                (
                    f"{tpot:g}",
                    f"{each.chunks_per_s:,.0f}",
                    f"{each.reported['generator_busy']:.0%}",
                    *(f"{error:+.2%}" for error in each.errors.values()),
                    "yes" if each.warned else "no",
                )
                for tpot, each in outcomes.items()
            ],
        )
        memory = large_trace(Path(folder))
    trusted = [each for each in outcomes.values() if not each.warned]
    fastest = max((each.chunks_per_s for each in trusted), default=1)
    conclude(
        [
            Target("error at 256 streams, 10 ms a token", outcomes[10].worst * 100, 2, "%"),
            Target(
                "error without a warning", max((e.worst for e in trusted), default=0) * 100, 2, "%"
            ),
            Target("time a chunk, at the fastest pace without one", 1e6 / fastest, 50, " µs"),
            memory,
        ]
    )


if __name__ == "__main__":
    main()

"""Time and memory at the usual size and at ten times it: do they grow faster than the work?

    .venv/bin/python -m benchmarks.scale [--only files|sources|runs|refusals]

The host is local, so that the figures hold both ends' work and no network. CPU time is judged,
since a busy machine changes it least. sync_speed.py and report_speed.py measure a build among many
files over SSH, and the report.
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.report_speed import CASES, add_copies
from benchmarks.reporting import Target, conclude, print_machine, print_table
from gpubench.agent.process.process_tree import become_subreaper
from gpubench.workflows.tree.scan import MAX_FILES
from tests.rig.benches import script, target
from tests.rig.project import Project
from tests.rig.records import bench, revision, store

FACTOR = 10
CPU_LIMITS_S = {"`pull` of them all": 5, "`runs --limit 0`": 5}  # at the larger size
REFUSAL_S = 15
SETTLE_S = 2  # a file is read again for as long as it has only just changed


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float  # of the command and all that it started
    peak_mb: float  # of the largest of those processes

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s, {self.cpu_s:.2f} s, {self.peak_mb:.0f} MB"


Steps = Iterator[tuple[str, Cost]]


def cost(project: Project, *arguments: str, refusal: str = "") -> Cost:
    """As a subreaper we also collect the agent and supervisor, which no one else waits for."""
    started, usages = time.perf_counter(), []
    with tempfile.TemporaryFile() as log:
        process = project.start(*arguments, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started
        log.seek(max(0, log.tell() - 2000))
        said = log.read().decode(errors="replace")
    if bool(status) != bool(refusal) or refusal not in said:
        raise SystemExit(f"gpubench {arguments[0]} ended otherwise than it should:\n{said}")
    with suppress(ChildProcessError):
        while True:
            usages.append(usage)
            usage = os.wait4(-1, 0)[2]
    cpu_s = sum(each.ru_utime + each.ru_stime for each in usages)
    return Cost(wall_s, cpu_s, max(each.ru_maxrss for each in usages) * 1024 / 1e6)


def files(project: Project, count: int) -> Steps:
    chance = random.Random(0)
    for number in range(count):
        project.write(f"src/{number // 40:03}/file{number:05}.h", chance.randbytes(2000))
    time.sleep(SETTLE_S)
    yield "first `sync`", cost(project, "sync")
    (project.root / "src").rename(project.root / "moved")
    yield "`sync`, all renamed", cost(project, "sync")
    yield "`pull` of them all", cost(project, "pull", "moved")


def sources(project: Project, count: int) -> Steps:
    project.hosts(arch="sm_120")
    project.write("kernels/many/common.h", "#include <stdio.h>\n")
    for number in range(count):
        text = f'#include "common.h"\nint part{number}() {{ return {number}; }}\n'
        project.write(f"kernels/many/part{number}.cpp", text)
    yield "first `build`", cost(project, "build")
    yield "`build`, nothing changed", cost(project, "build")
    project.write("kernels/many/part0.cpp", "int part0() { return -1; }\n")
    yield "`build`, one edited", cost(project, "build")


def runs(project: Project, count: int) -> Steps:
    original = store(project.root, bench(revision(CASES, processes=1)))
    add_copies([original], range(1, count))
    yield "`runs`", cost(project, "runs")
    yield "`runs --limit 0`", cost(project, "runs", "--limit", "0")
    yield "`show`", cost(project, "show")
    yield "`compare last~1 last`", cost(project, "compare", "last~1", "last")


def refusals(project: Project, _: int) -> Steps:
    """What it costs to be told that something is beyond a limit."""
    project.hosts(arch="sm_120")
    target(project, test=["flood.sh"])
    for what, line in (("short lines", "yes"), ("long lines", "yes $(printf %01000d 0)")):
        script(project, "flood.sh", line)
        yield f"a test that prints {what} for ever", cost(project, "test", refusal="wrote more")
    for number in range(MAX_FILES + 1):
        if number % 1000 == 0:
            first = project.write(f"data/{number}/first")
        os.link(first, first.with_name(str(number)))
    yield "too many files", cost(project, "sync", refusal="more than")
    doubling = "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    for what, text, refusal in (
        ("1 MB of values", f"exclude: [{'a,' * 500_000}]", "values"),
        ("1 MB of nesting", "hosts: " + "[" * 1_000_000, "nested deeper"),
        ("aliases for 10¹² values", f"x-0: &a0 a\n{doubling}", "aliases expand"),
    ):
        project.write("hosts.yaml", text)
        yield f"YAML with {what}", cost(project, "sync", refusal=refusal)


def measure(steps: Callable[[Project, int], Steps], count: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder)) as project:
        project.run("sync")  # installs the agent
        with suppress(ChildProcessError):
            while True:
                os.wait()
        return dict(steps(project, count))


def growth(steps: Callable[[Project, int], Steps], usual: int) -> list[Target]:
    small, large = (measure(steps, count) for count in (usual, FACTOR * usual))
    sizes = [f"{count:,} {steps.__name__}" for count in (usual, FACTOR * usual)]
    print_table(("Wall, CPU, memory", *sizes), [(s, str(small[s]), str(large[s])) for s in small])
    limited = [step for step in large if step in CPU_LIMITS_S]
    return [
        Target(f"{s}, {sizes[1]}, CPU", large[s].cpu_s, CPU_LIMITS_S[s], " s") for s in limited
    ] + [
        Target(
            f"{step}, {what}", getattr(large[step], key) / getattr(small[step], key), FACTOR, "×"
        )
        for step in small
        for what, key in (("CPU", "cpu_s"), ("memory", "peak_mb"))
    ]


def main() -> None:
    sized = {"files": (files, 2_000), "sources": (sources, 20), "runs": (runs, 500)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", choices=[*sized, "refusals"])
    only = parser.parse_args().only
    print_machine()
    become_subreaper()
    targets = [t for name in sized if only in (None, name) for t in growth(*sized[name])]
    if only in (None, "refusals"):
        refused = measure(refusals, 0)
        print_table(("Refusing", "Wall, CPU, memory"), [(k, str(v)) for k, v in refused.items()])
        targets += [Target(f"{k}, CPU", v.cpu_s, REFUSAL_S, " s") for k, v in refused.items()]
    conclude(targets)


if __name__ == "__main__":
    main()

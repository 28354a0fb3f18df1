"""How far a busy neighbour moves each method's figure, and what each method costs the neighbour.

    python benchmarks/timing/accuracy.py

Run it on an idle GPU, with nvcc on the PATH and gpubench, PyTorch and Triton importable.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import neighbour
import peers
import programs

from gpubench.results.statistics import summarize

# By label, the arguments of bench.cu.
WORKLOADS = {
    "copy 64 KiB": "copy 64 1",
    "copy 16 MiB": "copy 16384 1",
    "copy 140 MiB": "copy 143360 1",
    "copy 1 GiB": "copy 262144 4",
    "copy 1.75 GiB": "copy 262144 7",
    "copy 3 GiB": "copy 262144 12",
    "copy 8 GiB": "copy 262144 32",
    "copy 28 GiB": "copy 262144 112",
    "arithmetic, short": "compute 64 600 0",
    "arithmetic, long": "compute 256 8000 0",
    "arithmetic, 96 KiB shared a block": "compute 2 250000 96",
    "arithmetic, every SM whole": "compute 1 400000 -1",
}


class Figure(NamedTuple):
    us: float
    note: str = ""


class Column(NamedTuple):
    """One method on every workload, and when it ran."""

    figures: list[Figure]
    began: float
    ended: float


def timed(measure: Callable[[], list[Figure]]) -> Column:
    began = time.monotonic()
    return Column(measure(), began, time.monotonic())


def figure(processes: Sequence[programs.Timed]) -> Figure:
    notes = {warning.split(":")[0] for process in processes for warning in process.warnings}
    median = summarize([process.samples_us for process in processes]).median
    return Figure(median, ", ".join(sorted(notes)))


def with_gpubench(bench: Path, processes: int, shared: bool) -> list[Figure]:
    runs = [programs.run([bench, *WORKLOADS.values()], shared=shared) for _ in range(processes)]
    return [figure(results) for results in zip(*runs, strict=True)]


def matmul(harness: Path, shared: bool) -> Figure:
    """Not in the table: the wait for PyTorch to load would flatter the neighbour's cost."""
    command = [sys.executable, programs.HERE / "matmul.py"]
    settings = {"GPUBENCH_HARNESS_LIB": str(harness), "GPUBENCH_PROCESSES": "1"}
    # Paced on the idle GPU too, where a run of them would lower the clocks.
    settings["GPUBENCH_DUTY"] = str(programs.DUTY)
    return figure(programs.run(command, shared=shared, **settings))


def with_peers(launchers: list[Callable[[], None]]) -> dict[str, Column]:
    return {
        name: timed(lambda method=method: [Figure(method(launch)) for launch in launchers])
        for name, method in peers.METHODS.items()
    }


def cell(idle: Figure, shared: Figure) -> str:
    notes = "".join(f", {note}" for note in dict.fromkeys((idle.note, shared.note)) if note)
    digits = 2 if idle.us < 50 else 1 if idle.us < 1000 else 0
    change = shared.us / idle.us - 1
    return f"{idle.us:,.{digits}f} → {shared.us:,.{digits}f} ({change:+.1%}{notes})"


def print_table(
    idle: dict[str, Column], shared: dict[str, Column], costs: list[neighbour.Cost]
) -> None:
    rows = [["µs, idle → shared", *idle], ["---"] * (1 + len(idle))]
    for i, label in enumerate(WORKLOADS):
        rows.append([label, *(cell(idle[m].figures[i], shared[m].figures[i]) for m in idle)])
    rows.append(["The neighbour's mean step", *(f"× {cost.mean_step:.3f}" for cost in costs)])
    rows.append(["Its worst step", *(f"× {cost.worst_step:.1f}" for cost in costs)])
    waits = ((idle[m].ended - idle[m].began, shared[m].ended - shared[m].began) for m in idle)
    rows.append(["Seconds taken", *(f"{alone:.0f} → {beside:.0f}" for alone, beside in waits)])
    for row in rows:
        print(f"| {' | '.join(row)} |")


def main(folder: Path, processes: int) -> None:
    built, busy = programs.build(folder), neighbour.Neighbour(neighbour.build(folder))
    launchers = [peers.launcher(built.workloads, workload) for workload in WORKLOADS.values()]

    def measure(shared: bool) -> dict[str, Column]:
        ours = timed(lambda: with_gpubench(built.bench, processes, shared))
        return with_peers(launchers) | {"gpubench": ours}

    idle, idle_matmul = measure(shared=False), matmul(built.harness, shared=False)
    with busy:
        shared, shared_matmul = measure(shared=True), matmul(built.harness, shared=True)
        costs = [busy.cost(column.began, column.ended) for column in shared.values()]
    print(f"{peers.gpu_name()}; the neighbour's step is {busy.alone_s * 1e3:.1f} ms\n")
    print_table(idle, shared, costs)
    print(f"\ngpubench on a large torch.matmul: {cell(idle_matmul, shared_matmul)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--processes", type=int, default=programs.PROCESSES)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().processes)

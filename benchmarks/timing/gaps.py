"""Times kernels of up to 20 ms in a neighbour's gaps, and measures what that costs the neighbour.

    python benchmarks/timing/gaps.py [--sglang URL]

The neighbour is busy and idle by turns of 0.5 s, or is a running SGLang under a light load. Run it
on an otherwise idle GPU, with nvcc on the PATH and gpubench and PyTorch importable. It exits 1 if a
target is missed; beside SGLang, whose steps are shorter and vary, the step has none.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import accuracy
import neighbour
import programs

MOST_ERROR, LEAST_ERROR_US, MOST_P99 = 0.02, 0.3, 1.15


def mean_load(bench: Path) -> float:
    """The share of the time that nvidia-smi sees a paced bench on a GPU that is all one gap."""
    time.sleep(1.5)  # until its figure no longer holds the neighbour
    query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"]
    with subprocess.Popen(["nvidia-smi", *query], stdout=subprocess.PIPE) as smi:
        accuracy.with_gpubench(bench, 1, shared=True)
        smi.terminate()
        return statistics.mean(map(float, smi.stdout)) / 100


def main(folder: Path, processes: int, sglang: str | None) -> int:
    built = programs.build(folder)
    if sglang:
        load = sys.executable, programs.HERE / "light_load.py", sglang
        other = neighbour.Neighbour(*load, baseline=500)
    else:
        other = neighbour.by_turns(neighbour.build(folder))

    def measure(shared: bool) -> list[accuracy.Figure]:
        figures = accuracy.with_gpubench(built.bench, processes, shared)
        return [*figures, accuracy.matmul(built.harness, shared)]

    idle = measure(shared=False)
    with other:
        began = time.monotonic()
        shared = measure(shared=True)
        cost = other.cost(began, time.monotonic())

    missed = not sglang and cost.p99_step > MOST_P99
    for label, alone, beside in zip([*accuracy.WORKLOADS, "matmul"], idle, shared, strict=True):
        off = abs(beside.us - alone.us) > max(MOST_ERROR * alone.us, LEAST_ERROR_US) or beside.note
        print(f"| {label} | {accuracy.cell(alone, beside)} |{' MISSED' if off else ''}")
        missed = missed or bool(off)
    print(
        f"Over {cost.seconds:.0f} s the neighbour's {other.alone_s * 1e3:.1f} ms step took"
        f" × {cost.mean_step:.3f} on average, × {cost.p99_step:.3f} at the 99th percentile"
        f" and × {cost.worst_step:.1f} at worst."
    )
    if not sglang:
        print(f"Alone, at a duty of {programs.DUTY:.0%}, the load is {mean_load(built.bench):.1%}.")
    return int(missed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--processes", type=int, default=programs.PROCESSES)
    parser.add_argument("--sglang", metavar="URL")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch), options.processes, options.sglang))

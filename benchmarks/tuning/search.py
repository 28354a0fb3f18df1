"""Measures `tune` against a plain bench of every point, on an idle GPU and beside a busy neighbour.

    python benchmarks/tuning/search.py [idle] [busy] [--sample N]

Run it on the GPU's own machine, with nvcc on the PATH. All points are compiled beforehand.

Benching every point takes many times as long as the search, so the two things that it would show
are measured apart. Its time is that of a random sample of plain benches, scaled up. Its best comes
from one program that has every point as a variant, benched on the idle card.
"""

import argparse
import itertools
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE.parent), str(HERE.parent / "timing")]

import neighbour  # noqa: E402
from reporting import Target, conclude, print_machine, print_table  # noqa: E402

SPACE = {"WIDTH": [16, 32, 64], "HEIGHT": [16, 32, 64, 128], "ROWS": [2, 4, 8], "PAD": [0, 1, 2]}
POINTS = list(itertools.product(*SPACE.values()))

Point = tuple[int, ...]


def write_project(root: Path) -> None:
    for target, names in (("k", ["bench.cu", "transpose.cu"]), ("every", ["bench.cu"])):
        (root / "kernels" / target).mkdir(parents=True)
        for name in (*names, "transpose.cuh"):
            shutil.copy(HERE / name, root / "kernels" / target)
    listed = "".join(f"POINT({', '.join(map(str, point))})\n" for point in POINTS)
    (root / "kernels/every/points.h").write_text(listed)
    targets = {"k": {"tune": SPACE}, "every": {"flags": ['-DEVERY_POINT="points.h"']}}
    (root / "kernels/build.yaml").write_text(json.dumps({"targets": targets}))
    hosts = {"default": "here", "hosts": {"here": {"transport": "local", "require_gpu": False}}}
    (root / "hosts.yaml").write_text(json.dumps(hosts))


def gpubench(root: Path, *words: str, must_pass: bool = True) -> dict[str, Any]:
    command = [sys.executable, "-m", "gpubench", *words, "--json"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if done.returncode and must_pass:
        sys.exit(f"gpubench {' '.join(words)} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout)


def options(point: Point) -> list[str]:
    return [f"-D{name}={value}" for name, value in zip(SPACE, point, strict=True)]


def compile_all(root: Path, sample: list[Point]) -> None:
    """A search in which CUDA finds no card compiles every point, and times none."""
    hosts = (root / "hosts.yaml").read_text()
    arch = gpubench(root, "build", "k")["archs"][0]
    hidden = json.loads(hosts)
    hidden["hosts"]["here"] |= {"arch": arch, "env": {"CUDA_VISIBLE_DEVICES": ""}}
    (root / "hosts.yaml").write_text(json.dumps(hidden))
    others = [("build", "every"), *(("build", "k", *options(point)) for point in sample)]
    with ThreadPoolExecutor() as pool:
        built = pool.map(lambda words: gpubench(root, *words), others)
        rows = gpubench(root, "tune", "k", must_pass=False)["tuning"]["points"]
        list(built)
    (root / "hosts.yaml").write_text(hosts)
    if [row["status"] for row in rows] != ["unfit"] * len(POINTS):
        sys.exit(f"not every point was compiled: {rows}")


def true_times(root: Path) -> dict[Point, float]:
    """The fastest are timed again, so that the best is not merely the luckiest."""

    def bench(*words: str) -> dict[Point, float]:
        rows = gpubench(root, "bench", "every", *words)["tables"][0]["rows"]
        if not all(row["median_us"] for row in rows):
            sys.exit(f"nothing was timed: {rows[0]['reason']}")
        return {tuple(map(int, row["variant"].split(","))): row["median_us"] for row in rows}

    times = bench("--processes", "2")
    fastest = sorted(times, key=times.__getitem__)[:15]
    return times | bench(*(f"--variant={', '.join(map(str, point))}" for point in fastest))


def exhaustive_s(root: Path, sample: list[Point]) -> tuple[float, float]:
    """Of the commands, and of their benches' processes alone."""
    began = time.monotonic()
    runs = [gpubench(root, "bench", "k", *options(point))["run"] for point in sample]
    commands_s, scale = time.monotonic() - began, len(POINTS) / len(sample)
    processes = (p for run in runs for p in run["hosts"][0]["revisions"][0]["processes"])
    return scale * commands_s, scale * sum(process["seconds"] for process in processes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("states", nargs="*", metavar="idle|busy", default=["idle", "busy"])
    parser.add_argument("--sample", type=int, default=3, help="points to bench plainly")
    arguments = parser.parse_args()
    if set(arguments.states) - {"idle", "busy"}:
        parser.error("a state is idle or busy")
    sample = random.Random(0).sample(POINTS, arguments.sample)
    print_machine()
    rows, targets = [], []
    with tempfile.TemporaryDirectory() as folder:
        root, began = Path(folder, "project"), time.monotonic()
        write_project(root)
        compile_all(root, sample)
        print(f"compiled {len(POINTS)} points in {time.monotonic() - began:.0f} s", flush=True)
        truth = true_times(root)
        best = min(truth.values())
        close = sum(time_us <= 1.02 * best for time_us in truth.values())
        print(f"{best:.1f} to {max(truth.values()):.1f} µs; {close} within 2%", flush=True)
        for state in arguments.states:
            busy = state == "busy"
            with neighbour.Neighbour(neighbour.build(Path(folder))) if busy else nullcontext():
                whole_s, processes_s = exhaustive_s(root, sample)
                began = time.monotonic()
                tuned = gpubench(root, "tune", "k")
                tune_s = time.monotonic() - began
            host, winner = tuned["run"]["hosts"][0], tuple(tuned["best"].values())
            if host["shared"] != busy:
                sys.exit(f"the GPU was not {state}")
            behind = 100 * (truth[winner] / best - 1)
            times = (f"{seconds:.0f} s" for seconds in (tune_s, whole_s, processes_s))
            rows.append((host["gpu"]["name"], state, *times, str(winner)))
            print(*rows[-1], f"{behind:.2f}% behind", flush=True)
            targets.append(Target(f"{state}: behind the best", behind, 2, "%"))
            targets.append(
                Target(f"{state}: share of the exhaustive time", tune_s / whole_s, 1 / 3)
            )
    print_table(("GPU", "State", "`tune`", "Every point", "Its processes alone", "Winner"), rows)
    conclude(targets)


if __name__ == "__main__":
    main()

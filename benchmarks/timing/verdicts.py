"""How often identical code is called faster or slower, and how often a 3% change is found.

    python benchmarks/timing/verdicts.py FILE --record    # on an idle GPU, with nvcc on the PATH
    python benchmarks/timing/verdicts.py FILE             # anywhere, from that recording

Each verdict compares two runs that are drawn from the recorded processes and have none in common.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import neighbour
import programs

from gpubench.results.statistics import ratio, summarize

FORMAT = 1
RECORDED, DRAWS, KEPT_SAMPLES = 40, 10_000, 11

# Named for their times on an H100.
BASE, SLOWER = "100 us", "103 us"
WORKLOADS = {
    "5 us": "copy 64 1",
    "13 us": "copy 16384 1",
    BASE: "copy 150000 1",
    SLOWER: "copy 154480 1",
}

# By workload, each process's samples.
Recording = dict[str, list[list[float]]]


def thin(samples: list[float]) -> list[float]:
    """Evenly spaced quantiles. They keep the median, which is all that a verdict takes from one."""
    return [round(q, 3) for q in statistics.quantiles(samples, n=KEPT_SAMPLES + 1)]


def record(bench: Path, shared: bool) -> Recording:
    runs = [programs.run([bench, *WORKLOADS.values()], shared=shared) for _ in range(RECORDED)]
    return {name: [thin(run[i].samples_us) for run in runs] for i, name in enumerate(WORKLOADS)}


def record_both(path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bench = programs.build(Path(scratch)).bench
        idle = record(bench, shared=False)
        with neighbour.Neighbour(neighbour.build(Path(scratch))):
            shared = record(bench, shared=True)
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    gpu = subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()[0]
    document = {"format": FORMAT, "gpu": gpu, "samples_us": {"idle": idle, "shared": shared}}
    path.write_text(json.dumps(document, separators=(",", ":")).replace("],", "],\n") + "\n")


def verdicts(a: list[list[float]], b: list[list[float]]) -> Counter[str]:
    chance, each = random.Random(0), programs.PROCESSES
    draws = (chance.sample(range(len(a)), 2 * each) for _ in range(DRAWS))
    return Counter(
        ratio([a[i] for i in drawn[:each]], [b[i] for i in drawn[each:]]).verdict for drawn in draws
    )


def print_table(path: Path) -> None:
    document = json.loads(path.read_text())
    print(f"{document['gpu']}\n")
    print("| GPU | Compared | True change | faster | slower | same | unsure |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    pairs = [*((name, name) for name in WORKLOADS if name != SLOWER), (BASE, SLOWER)]
    for condition, recording in document["samples_us"].items():
        for a, b in pairs:
            first, second = (summarize(recording[name]).median for name in (a, b))
            counts = verdicts(recording[a], recording[b])
            compared = f"{first:.1f} µs with " + ("itself" if a == b else f"{second:.1f} µs")
            change = "none" if a == b else f"{second / first - 1:+.1%}"
            rates = (f"{counts[v] / DRAWS:.1%}" for v in ("faster", "slower", "same", "unsure"))
            print(f"| {condition} | {compared} | {change} | {' | '.join(rates)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--record", action="store_true", help="measure first, and write the file")
    options = parser.parse_args()
    if options.record:
        record_both(options.file)
    print_table(options.file)

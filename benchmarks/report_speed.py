"""How `gpubench report` fares as stored runs pile up.

.venv/bin/python -m benchmarks.report_speed
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.reporting import Target, conclude, print_machine, print_table
from tests.rig.benches import commit
from tests.rig.records import bench, revision, store, variant

COMMITS = 50
REPEATS = 3
# The shape of `bench verify_attn`.
CASES = {
    f"batch={batch} S={size}": [variant("naive", size, 30), variant("flash", size / 100, 100)]
    for batch in (1, 2, 4, 8)
    for size in (1024, 4096, 16384, 65536)
}


def add_copies(originals: list[Path], numbers: range) -> None:
    """Further runs of each commit. They share a record on disk, and each has its own summary."""
    for folder in originals:
        for number in numbers:
            copy = folder.with_name(f"{folder.name[:-6]}{number:06x}")
            copy.mkdir()
            os.link(folder / "run.json", copy / "run.json")
            shutil.copy(folder / "summary.json", copy)


def seconds(root: Path, *options: str) -> tuple[float, float]:
    """The medians of the time on the clock, and of the CPU's."""
    command = [sys.executable, "-m", "gpubench", "report", *options]

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    spans = []
    for _ in range(REPEATS):
        before = clocks()
        subprocess.run(command, cwd=root, check=True, stdout=subprocess.DEVNULL)
        spans.append([end - start for start, end in zip(before, clocks(), strict=True)])
    wall, cpu = map(statistics.median, zip(*spans, strict=True))
    return wall, cpu


def main() -> None:
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "hosts.yaml").touch()
        originals = [
            store(root, bench(revision(CASES, commit(root), processes=5))) for _ in range(COMMITS)
        ]
        found = {"50, with `--history 0`": seconds(root, "--history", "0"), "50": seconds(root)}
        add_copies(originals, range(1, 5000 // COMMITS))
        found["5,000"] = seconds(root)
    print_table(
        ("Stored runs", "Wall s", "CPU s"),
        [(name, f"{wall:.1f}", f"{cpu:.1f}") for name, (wall, cpu) in found.items()],
    )
    conclude([Target("CPU time, 5,000 runs over 50", found["5,000"][1] / found["50"][1], 1.5, "×")])


if __name__ == "__main__":
    main()

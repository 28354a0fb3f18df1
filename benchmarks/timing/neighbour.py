"""Runs a command beside a process that keeps the GPU busy, and prints what it cost that process.

    python benchmarks/timing/neighbour.py gpubench bench verify_attn

Run it on the GPU's own machine, with nvcc on the PATH.
"""

import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

WARM_UP_STEPS, BASELINE_STEPS = 10, 30


class Cost(NamedTuple):
    seconds: float
    mean_step: float
    """With `worst_step`, as a multiple of the mean step when the neighbour is alone."""
    worst_step: float


class Neighbour:
    """On entry it is running, and has measured its own step alone."""

    def __init__(self, program: Path) -> None:
        self._program = program
        self._ends: list[float] = []

    def __enter__(self) -> "Neighbour":
        self._process = subprocess.Popen(
            [self._program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self._wait_for(WARM_UP_STEPS + BASELINE_STEPS + 1)
        ends = self._ends[WARM_UP_STEPS:]
        self.alone_s = (ends[BASELINE_STEPS] - ends[0]) / BASELINE_STEPS
        return self

    def __exit__(self, *_: object) -> None:
        self._process.stdin.close()
        self._process.wait()
        self._reader.join()

    def cost(self, began: float, ended: float) -> Cost:
        """Over the steps that overlap a past span of time.monotonic()."""
        self._wait_for(len(self._ends) + 1)
        pairs = zip(self._ends, self._ends[1:], strict=False)
        steps = [
            (end - start) / self.alone_s for start, end in pairs if end > began and start < ended
        ]
        return Cost(ended - began, sum(steps) / len(steps), max(steps))

    def _read(self) -> None:
        for line in self._process.stdout:
            self._ends.append(float(line))

    def _wait_for(self, steps: int) -> None:
        while len(self._ends) < steps:
            if self._process.poll() is not None:
                sys.exit(f"the neighbour exited with status {self._process.returncode}")
            time.sleep(0.01)


def build(folder: Path) -> Path:
    source, program = Path(__file__).with_suffix(".cu"), folder / "neighbour"
    subprocess.run(["nvcc", "-O3", "-arch=native", source, "-o", program], check=True)
    return program


def main(command: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder, Neighbour(build(Path(folder))) as neighbour:
        began = time.monotonic()
        status = subprocess.run(command).returncode
        cost = neighbour.cost(began, time.monotonic())
    print(
        f"Over {cost.seconds:.1f} s the neighbour's {neighbour.alone_s * 1e3:.1f} ms step took "
        f"× {cost.mean_step:.3f} on average, and × {cost.worst_step:.1f} at worst."
    )
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] not in ([], ["-h"], ["--help"]) else __doc__)

"""Runs a command beside a process that keeps the GPU busy, and prints what it cost that process.

    python benchmarks/timing/neighbour.py gpubench bench verify_attn

Run it on the GPU's own machine, with nvcc on the PATH.
"""

import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

WARM_UP_STEPS = 10


class Step(NamedTuple):
    began: float
    ended: float


class Cost(NamedTuple):
    seconds: float
    mean_step: float
    """With `worst_step`, as a multiple of the mean step when the neighbour is alone."""
    worst_step: float
    p99_step: float
    """As a multiple of the 99th percentile when it is alone."""


def p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[-1]


class Neighbour:
    """Runs a command that prints when each of its steps began and ended, until its input closes.

    On entry it is running, and has measured `baseline` steps alone.
    """

    def __init__(self, *command: str | Path, baseline: int = 30) -> None:
        self._command, self._baseline = command, baseline
        self.steps: list[Step] = []

    def __enter__(self) -> "Neighbour":
        self._process = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self._wait_for(WARM_UP_STEPS + self._baseline)
        alone = [step.ended - step.began for step in self.steps[WARM_UP_STEPS:]]
        self.alone_s, self._alone_p99_s = statistics.mean(alone), p99(alone)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.stdin.close()
        self._process.wait()
        self._reader.join()

    def cost(self, began: float, ended: float) -> Cost:
        """Over the steps that overlap a past span of time.monotonic()."""
        self._wait_for(len(self.steps) + 1)
        steps = [end - start for start, end in self.steps if end > began and start < ended]
        mean, worst = statistics.mean(steps) / self.alone_s, max(steps) / self.alone_s
        return Cost(ended - began, mean, worst, p99(steps) / self._alone_p99_s)

    def _read(self) -> None:
        for line in self._process.stdout:
            self.steps.append(Step(*map(float, line.split())))

    def _wait_for(self, steps: int) -> None:
        while len(self.steps) < steps:
            if self._process.poll() is not None:
                sys.exit(f"the neighbour exited with status {self._process.returncode}")
            time.sleep(0.01)


def by_turns(program: Path) -> Neighbour:
    """Busy for half a second, then idle for as long."""
    return Neighbour(program, "0.5", "0.5", baseline=100)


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

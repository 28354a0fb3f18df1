"""Times a whole `gpubench bench`, tests included, on an idle GPU and then beside another process.

Run it on the GPU's own machine, with nvcc on the PATH and nothing else on the card. It exits 1 if
a limit is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import neighbour

ROOT = Path(__file__).parents[1]
IDLE_LIMIT_S, PACED_LIMIT_S, STEP_LIMIT, P99_LIMIT = 30, 120, 1.06, 1.15


def gpubench(*arguments: str, checkout: Path = ROOT) -> dict:
    command = [sys.executable, "-m", "gpubench", *arguments, "--json"]
    done = subprocess.run(command, cwd=checkout, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"gpubench {arguments[0]} exited with status {done.returncode}")
    return json.loads(done.stdout)


def whole_bench(target: str, *, shared: bool, checkout: Path = ROOT) -> tuple[dict, float, float]:
    """The run, and when it began and ended."""
    began = time.monotonic()
    run = gpubench("bench", target, "--host", "local", checkout=checkout)["run"]
    host = run["hosts"][0]
    if not host["gpu"] or host["shared"] != shared:
        sys.exit(f"the run should have had {'a shared' if shared else 'an idle'} GPU")
    return run, began, time.monotonic()


def beside(
    other: neighbour.Neighbour, target: str, checkout: Path = ROOT
) -> tuple[dict, neighbour.Cost]:
    run, began, ended = whole_bench(target, shared=True, checkout=checkout)
    cost = other.cost(began, ended)
    print(
        f"{checkout.name}: {cost.seconds:.1f} s; the neighbour's {other.alone_s * 1e3:.1f} ms step"
        f" took × {cost.mean_step:.3f} on average, × {cost.p99_step:.3f} at the 99th percentile"
        f" and × {cost.worst_step:.1f} at worst"
    )
    return run, cost


def print_errors(idle: dict, paced: dict) -> None:
    rows = [row for row in gpubench("compare", idle["id"], paced["id"])["rows"] if row["ratio"]]
    for variant in dict.fromkeys(row["variant"] for row in rows):
        errors = [abs(row["ratio"] - 1) for row in rows if row["variant"] == variant]
        print(
            f"  {variant}, shared against idle in {len(errors)} cases:"
            f" off by {statistics.median(errors):.1%} at the median, {max(errors):.1%} at most"
        )


def main(program: Path, target: str, only: str | None, release: Path | None) -> int:
    for checkout in filter(None, (ROOT, release)):
        gpubench("build", target, "--host", "local", checkout=checkout)
    idle, began, ended = whole_bench(target, shared=False)
    host = idle["hosts"][0]
    print(f"{host['gpu']['name']}, driver {host['driver']}, nvcc {host['toolchain']['version']}")
    limited = [("idle, s", ended - began, IDLE_LIMIT_S)]
    if only != "gaps":
        print("Beside a neighbour that never rests")
        with neighbour.Neighbour(program) as other:
            paced, cost = beside(other, target)
        print_errors(idle, paced)
        limited += [("no gaps, s", cost.seconds, PACED_LIMIT_S)]
        limited += [("its mean step, ×", cost.mean_step, STEP_LIMIT)]
    if only != "busy":
        print("Beside one that is busy and idle by turns")
        with neighbour.by_turns(program) as other:
            limit_s = beside(other, target, release)[1].seconds if release else PACED_LIMIT_S
            paced, cost = beside(other, target)
        print_errors(idle, paced)
        limited += [("in gaps, s", cost.seconds, limit_s)]
        limited += [("its 99th percentile, ×", cost.p99_step, P99_LIMIT)]
    for name, value, limit in limited:
        print(f"{name:24} {value:8.3f}   limit {limit:.4g}{'   MISSED' if value > limit else ''}")
    return int(any(value > limit for _, value, limit in limited))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", default="verify_attn")
    parser.add_argument("--only", choices=["busy", "gaps"], help="one kind of neighbour")
    parser.add_argument(
        "--release", type=Path, help="an earlier checkout, whose time is the limit in gaps"
    )
    with tempfile.TemporaryDirectory() as folder:
        options = vars(parser.parse_args())
        sys.exit(main(neighbour.build(Path(folder)), **options))

"""flash against its peers at seeded random shapes between the bench's own.

Run it from the checkout on the GPU's machine, where `python3` has PyTorch, SGLang's kernels and
FlashInfer. With `--release CHECKOUT`, that checkout's flash is timed too, by this harness.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

Shape = tuple[int, int, int, int]

ROOT = Path(__file__).resolve().parents[1]
SLOWER_LIMIT = 1.03

# The targets are over PEERS. The table also gives the gain over the best of all.
PEERS = ("triton", "torch", "split-8", "split-32", "split-128")
ALL_PEERS = (*PEERS, "fa2", "torch-tuned")


def draw(seed: int) -> list[Shape]:
    """Shapes share their heads and nodes in threes, since Triton compiles for each row count."""
    chance, shapes = random.Random(seed), []
    for heads in (8, 8, 16, 16, 32, 64):
        nodes = chance.randint(9, 33)
        for lowest in (10, 12, 14):
            batch, prefix = 2 ** chance.uniform(0, 4), 2 ** chance.uniform(lowest, lowest + 2)
            shapes.append((round(batch), heads, nodes, round(prefix)))
    return shapes


def measure(
    shapes: list[Shape], checkout: Path, *options: str
) -> tuple[str, dict[Shape, dict[str, float]]]:
    command = [sys.executable, "-P", "-m", "gpubench", "bench", "verify_attn", "--host", "local"]
    command += ["--peers", "--json", *options]
    command += ["--case=batch={} H={} T={} S={}".format(*shape) for shape in shapes]
    asked = " ".join(",".join(map(str, shape)) for shape in shapes)
    search = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    env = os.environ | {"VERIFY_ATTN_SHAPES": asked, "PYTHONPATH": search}
    result = json.loads(subprocess.check_output(command, cwd=checkout, env=env))
    times: dict[Shape, dict[str, float]] = defaultdict(dict)
    for row in result["tables"][0]["rows"]:
        if row["status"] != "passed":
            sys.exit(f"{row['case']} {row['variant']} was {row['status']}: {row['reason']}")
        times[tuple(row["params"].values())][row["variant"]] = row["median_us"]
    return result["run"]["hosts"][0]["gpu"]["name"], times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--release", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    shapes, repeats = draw(options.seed), f"--repeats={options.processes}"
    card, times = measure(shapes, ROOT, repeats)
    print(f"{card}\n")
    print("| batch, H, T, S | flash µs | best peer µs | gain | target | best of all | gain |")
    print("|---|--:|--:|--:|--:|---|--:|")
    misses = 0
    for shape, each in times.items():
        flash, best = each["flash-py"], min(each[peer] for peer in PEERS)
        target = 2 if shape[3] >= 4096 else 1.5
        misses += best / flash < target
        cells = f"{flash:.1f} | {best:.1f} | {best / flash:.2f}× | {target}×"
        fastest = min(ALL_PEERS, key=each.__getitem__)
        cells += f" | {fastest} | {each[fastest] / flash:.2f}×"
        print(f"| {', '.join(map(str, shape))} | {cells} |")
    if options.release:
        _, before = measure(shapes, options.release, repeats, "--variant=flash-py")
        print(f"\n| batch, H, T, S | the release's µs | ratio (limit {SLOWER_LIMIT}) |")
        print("|---|--:|--:|")
        for shape, each in before.items():
            ratio = times[shape]["flash-py"] / each["flash-py"]
            misses += ratio > SLOWER_LIMIT
            print(f"| {', '.join(map(str, shape))} | {each['flash-py']:.1f} | {ratio:.3f} |")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())

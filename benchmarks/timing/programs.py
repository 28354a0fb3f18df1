"""Builds bench.cu and runs it as the job runner would, so that only the timing is on trial."""

import json
import os
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
HARNESS = HERE.parents[1] / "gpubench" / "harness"
NVCC = ["nvcc", "-O3", "-std=c++17", "-arch=native", "-Xcompiler", "-fPIC"]
DUTY, PROCESSES = 0.05, 5


class Programs(NamedTuple):
    bench: Path
    workloads: Path
    harness: Path


class Timed(NamedTuple):
    samples_us: list[float]
    warnings: list[str]


def build(folder: Path) -> Programs:
    def compile_one(source: Path) -> Path:
        target = folder / f"{source.stem}.o"
        subprocess.run([*NVCC, f"-I{HARNESS / 'include'}", "-c", source, "-o", target], check=True)
        return target

    sources = [HERE / "workloads.cu", HERE / "bench.cu", *(HARNESS / "src").glob("*.cu")]
    with ThreadPoolExecutor() as pool:
        objects = list(pool.map(compile_one, sources))
    programs = Programs(folder / "bench", folder / "libworkloads.so", folder / "libgpubench.so")
    subprocess.run([*NVCC, *objects, "-o", programs.bench], check=True)
    subprocess.run([*NVCC, "-shared", objects[0], "-o", programs.workloads], check=True)
    subprocess.run([*NVCC, "-shared", *objects[2:], "-o", programs.harness], check=True)
    return programs


def run(command: Sequence[str | Path], *, shared: bool, **settings: str) -> list[Timed]:
    """One process of a run. `settings` are further environment variables."""
    settings = {"GPUBENCH_FD": "1", "GPUBENCH_PROCESSES": str(PROCESSES)} | settings
    if shared:
        settings |= {"GPUBENCH_SHARED": "1", "GPUBENCH_DUTY": str(DUTY)}
    done = subprocess.run(command, env=os.environ | settings, stdout=subprocess.PIPE)
    events = [json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"{")]
    results = [event for event in events if event["event"] == "result"]
    reasons = [f"{r['case']}: {r['reason']}" for r in results if r["status"] != "passed"]
    if done.returncode or reasons:
        raise SystemExit("\n".join([f"bench exited with status {done.returncode}", *reasons]))
    return [Timed(r["samples_us"], r["warnings"]) for r in results]

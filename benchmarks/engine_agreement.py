"""`gpubench load` beside SGLang's own benchmark, in turns, on one warm server.

    python -m benchmarks.engine_agreement --python PYTHON --model MODEL
    . scripts/engines.sh; on_loopback_alone .venv/bin/python -m benchmarks.engine_agreement --cpu

Both send random token ids of the same lengths, and each figure is the median over the rounds.
"""

import argparse
import json
import os
import subprocess
from statistics import median
from typing import Any

from benchmarks.reporting import Target, conclude, print_machine, print_table
from benchmarks.sglang_project import PORT, SglangProject, add_arguments, sglang_project

FIGURES = ("output_throughput", "median_ttft_ms", "median_tpot_ms")


def ours(project: SglangProject, options: argparse.Namespace, streams: int, seed: int) -> Any:
    lengths = ("--input-len", options.input_len, "--output-len", options.output_len)
    load = ("--concurrency", streams, "--requests", streams * options.waves, "--seed", seed)
    printed = project.run("load", "sglang", *lengths, *load, "--warmup", 1, "--json")
    return json.loads(printed)["serving"]["levels"][0]


def theirs(project: SglangProject, options: argparse.Namespace, streams: int, seed: int) -> Any:
    results = project.root.parent / "theirs.jsonl"
    arguments = {
        "backend": "sglang",
        "host": "127.0.0.1",
        "port": PORT,
        "model": options.model,
        "dataset-name": "random-ids",
        "random-range-ratio": 1,
        "seed": seed,
        "random-input-len": options.input_len,
        "random-output-len": options.output_len,
        "max-concurrency": streams,
        "num-prompts": streams * options.waves,
        "output-file": results,
    }
    command = [options.python, "-m", "sglang.bench_serving", "--tokenize-prompt", "--disable-tqdm"]
    command += [f"--{name}={value}" for name, value in arguments.items()]
    subprocess.run(
        command, env=os.environ | project.engine_env, check=True, stdout=subprocess.DEVNULL
    )
    return json.loads(results.read_text().splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--streams", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--waves", type=int, default=8, help="requests for each stream")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--input-len", type=int, default=128)
    parser.add_argument("--output-len", type=int, default=32)
    options = parser.parse_args()
    print_machine()
    rows, targets = [], []
    with sglang_project(options) as project:
        project.run("launch", "sglang")
        for streams in options.streams:
            ours(project, options, streams, seed=streams)  # warms it up
            found: dict[object, list[Any]] = {ours: [], theirs: []}
            for number in range(1, options.rounds + 1):
                for tool in (ours, theirs)[:: 1 if number % 2 else -1]:
                    found[tool].append(tool(project, options, streams, 1000 * number + streams))
                    print(
                        streams, tool.__name__, *(found[tool][-1][n] for n in FIGURES), flush=True
                    )
            for name in FIGURES:
                own, other = ([run[name] for run in found[tool]] for tool in (ours, theirs))
                off, spread = median(own) / median(other) - 1, max(other) / min(other) - 1
                figures = (
                    f"{median(own):.4g}",
                    f"{median(other):.4g}",
                    f"{off:+.1%}",
                    f"{spread:.1%}",
                )
                rows.append((str(streams), name, *figures))
                targets.append(Target(f"{name} at {streams}", abs(off) * 100, 5, "%"))
    print_table(("Streams", "Figure", "gpubench", "SGLang", "Difference", "SGLang's range"), rows)
    conclude(targets)


if __name__ == "__main__":
    main()

"""verify_attn inside SGLang against SGLang's own backends, by `gpubench ab latent-sglang`.

Run it from the checkout on the GPU's machine. Each part can be run alone:

    python -m benchmarks.sglang_plugin --set python=… --set args.model-path=… [--part drafts]

A shadow part starts one server, and they come first since they fail the soonest. `drafts` starts
two in each round, and `plain` three.
"""

import argparse
import functools
import json
import math
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.reporting import Target, conclude, print_machine, print_table

LONG_AND_CACHED = ("--input-len=16384", "--shared-prefix=16320", "--concurrency=1,8")
DRAFTS = ("--set=args.speculative-algorithm=NGRAM", "--set=args.speculative-num-draft-tokens=9")
STEPS = {"decoding": (), "verifying": DRAFTS}
CACHES = ("bf16", "fp8_e4m3")
WORDS = ("the", "of", "and", "to", "in", "is", "that", "for", "it", "with", "as", "was", "on")


def gpubench(*arguments: str) -> Any:
    command = [sys.executable, "-m", "gpubench", *arguments, "--host=local", "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"`gpubench {arguments[0]}` failed with status {done.returncode}")
    return json.loads(done.stdout)


def settings(options: argparse.Namespace) -> list[str]:
    return [f"--set={setting}" for setting in options.set]


def shown(figure: float | None) -> str:
    return "" if figure is None else f"{figure:.3g}"


def tpot(options: argparse.Namespace, names: tuple[str, ...], *more: str) -> dict[Any, float]:
    """Each variant's median TPOT over the first one's, by name and streams; NaN if in doubt."""
    variants = [f"--variant={name}" for name in names]
    sizes = (f"--rounds={options.rounds}", "--repeats=1", "--requests=8", "--answers=4")
    arguments = (*variants, *LONG_AND_CACHED, *sizes, *more, *settings(options))
    result = gpubench("ab", "latent-sglang", *arguments)
    levels = {(row["variant"], row["max_concurrency"]): row for row in result["serving"]["levels"]}
    rows = {
        (row["variant"], row["concurrency"]): row
        for row in result["serving"]["ratios"]
        if row["figure"] == "median_tpot_ms"
    }
    print(f"\nrun {result['run']['id']} on {', '.join(result['run']['serving']['gpus'])}")
    print_table(
        ("Variant", "Streams", "TPOT ms", "Ratio", "Verdict", "Cached", "Accepted"),
        [
            (
                variant,
                str(streams),
                shown(row["value"]),
                shown(row["ratio"]),
                row["doubt"] or row["verdict"],
                shown(levels[variant, streams]["cache_hit_rate"]),
                shown(levels[variant, streams]["accept_length"]),
            )
            for (variant, streams), row in rows.items()
        ],
    )
    return {
        key: row["ratio"] if row["ratio"] and not row["doubt"] else math.nan
        for key, row in rows.items()
    }


def drafts(options: argparse.Namespace) -> Iterator[Target]:
    ratios = tpot(options, ("triton", "verify_attn"), "--output-len=32", *DRAFTS)
    yield Target("9 draft nodes, 1 stream: TPOT over Triton's", ratios["verify_attn", 1], 1 / 10)


def plain(options: argparse.Namespace) -> Iterator[Target]:
    ratios = tpot(options, ("verify_attn", "triton", "flashinfer"), "--output-len=128")
    yield Target("no drafts, 1 stream: TPOT over Triton's", 1 / ratios["triton", 1], 1 / 3)
    for streams in (1, 8):
        what = f"no drafts, {streams} in flight: TPOT over FlashInfer's"
        yield Target(what, 1 / ratios["flashinfer", streams], 1)


def ragged_prompts() -> str:
    """Of 8 to 16,384 words: each is the start of one of two texts, with an ending of its own."""
    chance = random.Random(0)
    texts = [chance.choices(WORDS, k=16376) for _ in range(2)]
    lengths = [16376, 0, *(int(2 ** chance.uniform(0, 14)) for _ in range(22))]
    lines = []
    for number, length in enumerate(lengths):
        prompt = " ".join([*texts[number % 2][:length], *chance.choices(WORDS, k=8)])
        lines.append(json.dumps({"prompt": prompt, "output_len": chance.randint(4, 32)}))
    return "\n".join(lines)


def shadow(step: str, cache: str, options: argparse.Namespace) -> Iterator[Target]:
    """With graphs for up to 12 requests, SGLang pads a batch of 11, and runs 16 without one."""
    own = ("env.VERIFY_ATTN_SHADOW=1", "args.cuda-graph-max-bs=12", f"args.kv-cache-dtype={cache}")
    changes = (*(f"--set={setting}" for setting in own), *STEPS[step], *settings(options))
    server = gpubench("launch", "latent-sglang", "--variant=verify_attn", *changes)["server"]
    try:
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as prompts:
            print(ragged_prompts(), file=prompts, flush=True)
            load = (f"--prompts={prompts.name}", "--concurrency=11,16", "--requests=24")
            gpubench("load", server["name"], *load, "--warmup=0")
    finally:
        gpubench("stop", server["name"])
    files = Path(server["folder"], "out").glob("verify_attn-shadow-*.json")
    tallies = [json.loads(file.read_text()) for file in files]
    worst = max(tallies, key=lambda tally: tally["largest_error"])
    what = f"shadow error, {step}, {cache}, in {worst['rows']:,} rows"
    print(f"\n{what}: {worst['largest_error']:.2g}", flush=True)
    yield Target(what, worst["largest_error"], worst["tolerance"])


PARTS: dict[str, Callable[[argparse.Namespace], Iterator[Target]]] = {
    f"shadow-{step}-{cache}": functools.partial(shadow, step, cache)
    for step in STEPS
    for cache in CACHES
}
PARTS |= {"drafts": drafts, "plain": plain}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="by default, all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], help="as for `gpubench ab`")
    options = parser.parse_args()
    print_machine()
    conclude([target for part in options.part or PARTS for target in PARTS[part](options)])


if __name__ == "__main__":
    main()

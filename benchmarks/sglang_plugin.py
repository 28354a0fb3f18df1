"""verify_attn inside SGLang against SGLang's own backends, by `gpubench ab latent-sglang`.

Run it from the checkout on the GPU's machine. Each part can be run alone:

    python -m benchmarks.sglang_plugin --set python=… --set args.model-path=… [--part shadow]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.reporting import Target, conclude, print_machine, print_table

LONG_AND_CACHED = ("--input-len=16384", "--shared-prefix=16320", "--concurrency=1,8")
DRAFTS = ("--set=args.speculative-algorithm=NGRAM", "--set=args.speculative-num-draft-tokens=9")
CACHES = ("bf16", "fp8_e4m3")
WORDS = ("the", "of", "and", "to", "in", "is", "that", "for", "it", "with", "as", "was", "on")


def gpubench(*arguments: str) -> Any:
    command = [sys.executable, "-m", "gpubench", *arguments, "--host=local", "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"`gpubench {arguments[0]}` failed with status {done.returncode}")
    return json.loads(done.stdout)


def ab(options: argparse.Namespace, *arguments: str) -> Any:
    settings = [f"--set={setting}" for setting in options.set]
    return gpubench("ab", "latent-sglang", "--answers=0", *arguments, *settings)


def tpot(options: argparse.Namespace, peers: tuple[str, ...], *more: str) -> dict[Any, float]:
    """verify_attn's median TPOT as a share of each peer's, by peer and streams."""
    variants = [f"--variant={name}" for name in ("verify_attn", *peers)]
    sizes = (f"--rounds={options.rounds}", "--repeats=2", "--requests=8", "--output-len=32")
    result = ab(options, *variants, *LONG_AND_CACHED, *sizes, *more)
    rows = [row for row in result["serving"]["ratios"] if row["figure"] == "median_tpot_ms"]
    print(f"\nrun {result['run']['id']} on {', '.join(result['run']['serving']['gpus'])}")
    print_table(
        ("Variant", "Streams", "TPOT ms", "Times verify_attn's", "Verdict"),
        [
            (
                row["variant"],
                str(row["concurrency"]),
                f"{row['value']:.3g}",
                f"{row['ratio']:.3g}" if row["ratio"] else "",
                row["doubt"] or row["verdict"],
            )
            for row in rows
        ],
    )
    return {(row["variant"], row["concurrency"]): 1 / row["ratio"] for row in rows if row["ratio"]}


def drafts(options: argparse.Namespace) -> Iterator[Target]:
    shares = tpot(options, ("triton",), *DRAFTS)
    yield Target("9 draft nodes, 1 stream: TPOT over Triton's", shares["triton", 1], 1 / 10)


def plain(options: argparse.Namespace) -> Iterator[Target]:
    shares = tpot(options, ("triton", "flashinfer"), "--output-len=128")
    yield Target("no drafts, 1 stream: TPOT over Triton's", shares["triton", 1], 1 / 3)
    for streams in (1, 8):
        what = f"no drafts, {streams} in flight: TPOT over FlashInfer's"
        yield Target(what, shares["flashinfer", streams], 1)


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


def shadow(options: argparse.Namespace) -> Iterator[Target]:
    """With graphs for up to 12 requests, SGLang pads a batch of 11, and runs 16 without one."""
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as prompts:
        print(ragged_prompts(), file=prompts, flush=True)
        load = (f"--prompts={prompts.name}", "--concurrency=11,16", "--requests=24", "--repeats=1")
        server = ("--variant=verify_attn", "--set=env.VERIFY_ATTN_SHADOW=1")
        server += ("--set=args.cuda-graph-max-bs=12",)
        caches = f"--vary=args.kv-cache-dtype={','.join(CACHES)}"
        for step, more in (("decoding", ()), ("9 draft nodes", DRAFTS)):
            run = ab(options, *server, caches, *load, *more)["run"]["id"]
            launches = [each for each in gpubench("ps", "--all")["servers"] if each["run"] == run]
            launches.sort(key=lambda each: each["launch"])
            for cache, launch in zip(CACHES, launches, strict=True):
                (file,) = Path(launch["folder"], "out").glob("verify_attn-shadow-*.json")
                tally = json.loads(file.read_text())
                what = f"shadow error, {step}, {cache}, in {tally['rows']:,} rows"
                yield Target(what, tally["largest_error"], tally["tolerance"])


PARTS = {"drafts": drafts, "plain": plain, "shadow": shadow}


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

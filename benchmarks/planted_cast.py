"""A needless cast is planted in SGLang's decoding. Is it traced to its line, and its removal seen?

    python -m benchmarks.planted_cast --python PYTHON --model MODEL

It needs a GPU, and launches the server three times. `--dry-run` only checks that the patch applies.
"""

import argparse
import difflib
import sys

from benchmarks.reporting import Target, conclude, print_machine
from benchmarks.sglang_project import SglangProject, add_arguments, sglang_project

FILE = "srt/layers/attention/triton_backend.py"
KEYS = "forward_batch.token_to_kv_pool.get_key_buffer(layer.layer_id)"
CAST = f"{KEYS}.to(torch.float32).to(q.dtype)"
PATCHED = ("--set", "patches=cast.diff")


def plant(project: SglangProject) -> int:
    """Writes cast.diff, which casts the whole cache at each step. Returns the cast's line."""
    project.run("pull", f"sglang:{FILE}", "--to", project.root.parent / "pulled")
    before = (project.root.parent / "pulled/sglang" / FILE).read_text().splitlines(keepends=True)
    call = next(at for at, line in enumerate(before) if "self.decode_attention_fwd(" in line)
    place = next(at for at in range(call, len(before)) if KEYS in before[at])
    after = [*before[:place], before[place].replace(KEYS, CAST), *before[place + 1 :]]
    diff = difflib.unified_diff(before, after, f"a/sglang/{FILE}", f"b/sglang/{FILE}")
    (project.root / "cast.diff").write_text("".join(diff))
    return place + 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--dry-run", action="store_true")
    options = parser.parse_args()
    print_machine()
    with sglang_project(options) as project:
        planted = f"sglang:{FILE}:{plant(project)}"
        print(f"the cast is at {planted}")
        if options.dry_run:
            print(project.run("launch", "sglang", *PATCHED, "--dry-run"))
            sys.exit()
        project.run("launch", "sglang", *PATCHED, "--set", "args.disable-cuda-graph=true")
        phases = project.measure("profile", "sglang", "--output-len", 8)["phases"]
        slowest = next(phase for phase in phases if phase["name"] == "decode")["kernels"][0]
        found = slowest["origins"][0]["source"]
        project.run("pull", found)
        project.run("stop", "sglang")
        load = ("--concurrency", 4, "--input-len", 128, "--output-len", 64, "--answers", 4)
        compared = project.measure("ab", "sglang", "--vary", "patches=cast.diff,null", *load)
    speed = [row for row in compared["ratios"] if row["figure"] == "output_throughput"][-1]
    print(f"decode's slowest kernel is at {found}; without it the verdict is {speed['verdict']}")
    conclude(
        [
            Target("wrong lines named", found != planted, 0),
            Target("verdicts other than faster", speed["verdict"] != "faster", 0),
            Target("time without it, as a share of the time with it", 1 / speed["ratio"], 0.9),
        ]
    )


if __name__ == "__main__":
    main()

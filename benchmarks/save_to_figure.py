"""From saving flash's source to the figure for one case, and where the seconds go.

    python -m benchmarks.save_to_figure [--host NAME] [--release CHECKOUT]

Run it on the GPU's machine, or name a host of hosts.yaml. It works on a copy of kernels/. A round
saves flash.cu, and then flash.cuh, which has every kernel of flash's compiled again. The release
takes turns with them, on its own kernels.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from benchmarks.reporting import Target, conclude, print_machine, print_table

CHECKOUT = Path(__file__).parents[1]
EDITED = ("flash.cu", "flash.cuh")
CASE = "batch=1 H=8 T=9 S=4096"
LIMIT_S = 6
BETWEEN = "between programs, looking for a neighbour"
WHOLE = "from saving to the figure"

# gpubench, which also writes down when each event of the host's reaches it.
OBSERVED = """
import json, sys, time
try:
    from gpubench.contract import codec
except ImportError:
    from gpubench.agent import codec
from gpubench.cli.app import main

def noting(data, *blobs, decode=codec.decode_event, log=open(sys.argv.pop(1), "w", buffering=1)):
    print(json.dumps({**data, "at": time.time()}), file=log)
    return decode(data, *blobs)

codec.decode_event = noting
main()
"""


class Contender:
    def __init__(self, checkout: str, folder: Path, host: str, case: str) -> None:
        """`checkout` is as for PYTHONPATH."""
        self._root, self._log, self._case = folder / "project", folder / "events", case
        self._env = os.environ | {"PYTHONPATH": checkout, "GPUBENCH_HOST": host}
        self._env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed copy has its bytecode
        shutil.copytree(Path(checkout.split(os.pathsep)[0], "kernels"), self._root / "kernels")
        entry = yaml.safe_load((CHECKOUT / "hosts.yaml").read_text())["hosts"][host]
        if "ssh" in entry:
            entry["dir"] = f"~/.cache/gpubench/save-to-figure/{folder.name}"
        (self._root / "hosts.yaml").write_text(yaml.safe_dump({"hosts": {host: entry}}))

    def run(self, *arguments: str) -> None:
        command = [sys.executable, "-c", OBSERVED, self._log, *arguments]
        done = subprocess.run(
            command, cwd=self._root, env=self._env, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"gpubench {arguments[0]} failed:\n{done.stdout}{done.stderr}")

    def round(self, edited: str) -> dict[str, float]:
        """The seconds of each stage, which add up to the whole."""
        with (self._root / "kernels/verify_attn" / edited).open("a") as source:
            number = time.time_ns()
            source.write(f"[[gnu::used]] static long edit_{number} = {number};\n")
        saved = last = time.time()
        self.run("bench", "verify_attn", "--case", self._case)
        ended, seconds = time.time(), Counter()
        events = [json.loads(line) for line in self._log.read_text().splitlines()]
        for stage, until in (*stages(events), ("storing and printing", ended)):
            seconds[stage] += until - last
            last = until
        if not {"compile", "link"} <= seconds.keys():
            raise SystemExit("the edit was not built")
        return {**seconds, WHOLE: ended - saved}


def stages(events: list[dict]) -> Iterator[tuple[str, float]]:
    """What the user was waiting for, and until when."""
    began = {}
    for event in events:
        match event:
            case {"event": "Equipped"}:
                yield "start, sync, and a look at the cards", event["at"]
            case {"event": "Built", "step": step, "reason": reason} if reason:
                yield step, event["at"]
            case {"event": "Placed"}:
                yield "workspace, and taking a card", event["at"]
            case {"event": "Began", "program": number, "name": name, "process": process}:
                began[number] = (
                    name if event["kind"] == "test" else f"{name} {process + 1}",
                    event["at"],
                )
            case {"event": "Ended", "program": number, "status": status}:
                name, start = began[number]
                yield BETWEEN, start
                yield name + ("" if status == "passed" else f", {status}"), start + event["seconds"]
                yield BETWEEN, event["at"]
            case {"event": "Finished"}:
                yield "ending the job", event["at"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--host", default="local")
    parser.add_argument("--release", metavar="CHECKOUT", help="as for PYTHONPATH")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--case", default=CASE, help="without a GPU, try 'S=128'")
    options = parser.parse_args()
    print_machine()

    with tempfile.TemporaryDirectory() as folder:
        this = Contender(str(CHECKOUT), Path(folder, "this"), options.host, options.case)
        turns = {edited: (this, edited) for edited in EDITED}
        if options.release:
            release = Contender(
                options.release, Path(folder, "release"), options.host, options.case
            )
            turns["the release's flash.cu"] = (release, "flash.cu")
        with ThreadPoolExecutor() as pool:
            contenders = {contender for contender, _ in turns.values()}
            list(pool.map(lambda each: each.run("build", "verify_attn"), contenders))
        rounds = {name: [] for name in turns}
        for _ in range(options.rounds):
            for name, (contender, edited) in turns.items():
                rounds[name].append(seconds := contender.round(edited))
                figures = (f"{stage} {value:.2f}" for stage, value in seconds.items())
                print(f"{name}: {'; '.join(figures)}", flush=True)

    def median(name: str, stage: str) -> float:
        return statistics.median(seconds.get(stage, 0) for seconds in rounds[name])

    seen = {stage: None for each in rounds.values() for seconds in each for stage in seconds}
    print_table(
        (f"Seconds, median of {options.rounds}", *turns),
        [(stage, *(f"{median(name, stage):.2f}" for name in turns)) for stage in seen],
    )
    conclude([Target(f"{name}, {WHOLE}", median(name, WHOLE), LIMIT_S, " s") for name in EDITED])


if __name__ == "__main__":
    main()

"""From saving flash.cu to the figure for one case, and where the seconds go.

    python -m benchmarks.save_to_figure [--host NAME] [--release CHECKOUT]

Run it on the GPU's machine, or name a host of hosts.yaml. It works on a copy of kernels/, and each
round changes flash.cu's object code. The release takes turns with this one, on its own kernels.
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
EDITED = "kernels/verify_attn/flash.cu"
CASE = "batch=1 H=8 T=9 S=4096"
LIMIT_S = 6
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
        self._source = (self._root / EDITED).read_text()

    def bench(self) -> None:
        arguments = [self._log, "bench", "verify_attn", "--case", self._case]
        command = [sys.executable, "-c", OBSERVED, *arguments]
        done = subprocess.run(
            command, cwd=self._root, env=self._env, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"gpubench bench failed:\n{done.stdout}{done.stderr}")

    def round(self) -> dict[str, float]:
        """The seconds of each stage, which add up to the whole."""
        (self._root / EDITED).write_text(f"{self._source}long edited_at = {time.time_ns()};\n")
        saved = last = time.time()
        self.bench()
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
    names = {}
    for event in events:
        match event:
            case {"event": "Equipped"}:
                yield "start, sync, and a look at the cards", event["at"]
            case {"event": "Built", "step": step, "reason": reason} if reason:
                yield step, event["at"]
            case {"event": "Placed"}:
                yield "workspace, and taking a card", event["at"]
            case {"event": "Began", "program": number, "name": name, "process": process}:
                names[number] = name if event["kind"] == "test" else f"{name} {process + 1}"
                yield "between programs", event["at"]
            case {"event": "Ended", "program": number, "status": status}:
                yield names[number] + ("" if status == "passed" else f", {status}"), event["at"]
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

    checkouts = {"this": str(CHECKOUT)} | ({"release": options.release} if options.release else {})
    with tempfile.TemporaryDirectory() as folder:
        contenders = {
            name: Contender(checkout, Path(folder, name), options.host, options.case)
            for name, checkout in checkouts.items()
        }
        with ThreadPoolExecutor() as pool:  # the first build, of everything
            list(pool.map(Contender.bench, contenders.values()))
        rounds = {name: [] for name in contenders}
        for _ in range(options.rounds):
            for name, contender in contenders.items():
                rounds[name].append(contender.round())

    def median(name: str, stage: str) -> float:
        return statistics.median(seconds.get(stage, 0) for seconds in rounds[name])

    seen = {stage: None for each in rounds.values() for seconds in each for stage in seconds}
    print_table(
        (f"Seconds, median of {options.rounds}", *contenders),
        [(stage, *(f"{median(name, stage):.2f}" for name in contenders)) for stage in seen],
    )
    conclude([Target(WHOLE, median("this", WHOLE), LIMIT_S, " s")])


if __name__ == "__main__":
    main()

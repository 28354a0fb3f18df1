"""Rounds of launch, kill or crash, and stop, over SSH: is anything left, is any state wrong?

    .venv/bin/python -m benchmarks.server_rounds [--rounds 100] [--seed 0]

The server has a worker that forks twice, starts its own session, keeps the port and ignores
SIGTERM. The baseline starts the same server with ssh and nohup, and kills the pid that it got.
"""

import argparse
import os
import random
import shlex
import signal
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks.reporting import Target, conclude, print_machine, print_table
from tests.rig.executables import BARE_PYTHON
from tests.rig.project import Project
from tests.rig.unruly import Unruly, await_end, leftovers, supervisor

ROUND_TRIP_S = 0.05
# What each fate must leave in `ps`: the state, and the cause.
FATES = {
    "stopped": ("stopped", ""),
    "stopped while loading": ("stopped", ""),
    "killed": ("crashed", "signal"),
    "crashed when ready": ("crashed", "out-of-memory"),
    "crashed while loading": ("crashed", "no-kernel-image"),
    "hung after a fatal line": ("crashed", "no-kernel-image"),
    "supervisor killed, then stopped": ("stopped", ""),
}


class Round(NamedTuple):
    fate: str
    wrong: bool
    left: int
    reported_s: float | None


def crash_while_loading(app: Unruly, *settings: str) -> float:
    """The time from the crash until the command has reported it and exited."""
    loaded = app.project.folder / "loaded"
    loaded.unlink(missing_ok=True)
    settings = (f"args.load-until={loaded}", "args.fail=image", *settings)
    client = app.project.start("launch", app.name, *(f"--set={each}" for each in settings))
    next(line for line in client.stderr if "4/8" in line)
    loaded.touch()
    crashed = time.perf_counter()
    app.project.finish(client, expect=1)
    return time.perf_counter() - crashed


def play(app: Unruly, fate: str) -> Round:
    project, reported_s = app.project, None
    if fate == "crashed while loading":
        reported_s = crash_while_loading(app)
    elif fate == "hung after a fatal line":
        reported_s = crash_while_loading(app, "args.linger=true", "engine=sglang")
    elif fate == "stopped while loading":
        app.launch("--no-wait", "--set", f"args.load-until={project.folder}/never")
    else:
        pid = app.launch()["server"]["pid"]
        if fate == "killed":
            os.kill(pid, signal.SIGKILL)
            await_end(project)
        elif fate == "crashed when ready":
            app.get("/crash")
            await_end(project)
        elif fate != "stopped":
            os.kill(supervisor(project), signal.SIGKILL)
    server = project.json("stop", app.name)["server"]
    wrong = (server["state"], server["cause"]) != FATES[fate] or app.get().status != 0
    return Round(fate, wrong, sweep(project), reported_s)


def by_hand(app: Unruly) -> int:
    """How many processes the usual way leaves."""
    command = shlex.join([BARE_PYTHON, "-u", str(app.program), "--worker", f"--port={app.port}"])
    ssh = app.project.sshd.ssh
    start = f"nohup {command} >log 2>&1 & until grep -qs fired log; do sleep .1; done; echo $!"
    pid = subprocess.run(
        ssh("box", start), capture_output=True, text=True, check=True
    ).stdout.strip()
    subprocess.run(ssh("box", f"kill {pid}; sleep 1"), check=True)
    return sweep(app.project)


def sweep(project: Project) -> int:
    left = leftovers(project)
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    return len(left)


def tail_seconds(app: Unruly) -> list[float]:
    """`logs` on a log of 1 MB, and on one of 5 GB that is a hole but for the same last lines."""
    log, medians = app.project.folder / "service.log", []
    app.project.hosts(service={"url": app.url, "log": str(log)})
    for size in (0, 5 << 30):
        with log.open("wb") as file:
            file.seek(size)
            file.write(b"Decode batch, #running-req: 12, gen throughput (token/s): 812\n" * 16_000)
        times = []
        for _ in range(5):
            started = time.perf_counter()
            app.project.run("logs", "service")
            times.append(time.perf_counter() - started)
        medians.append(statistics.median(times))
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print_machine()
    fates = random.Random(options.seed).choices(list(FATES), k=options.rounds)
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder), "openssh") as project:
        project.sshd.behind_link(ROUND_TRIP_S)
        app = Unruly(project, args={"worker": True})
        rounds = [play(app, fate) for fate in fates]
        baseline = by_hand(app)
        small_s, large_s = tail_seconds(app)

    rows = []
    for fate, count in sorted(Counter(fates).items()):
        own = [each for each in rounds if each.fate == fate]
        times = [each.reported_s for each in own if each.reported_s is not None]
        reported = f"{statistics.median(times):.2f} s, {max(times):.2f} s" if times else ""
        wrong, left = sum(each.wrong for each in own), sum(each.left for each in own)
        rows.append((fate, str(count), str(wrong), str(left), reported))
    rows.append(("baseline: ssh, nohup and kill", "1", "", str(baseline), ""))
    print_table(
        ("Fate", "Rounds", "Wrong states", "Processes left", "Reported: median, most"), rows
    )
    print(f"\nlogs: {small_s:.2f} s on 1 MB, {large_s:.2f} s on 5 GB")
    slowest = max((each.reported_s or 0 for each in rounds), default=0)
    conclude(
        [
            Target("wrong states", sum(each.wrong for each in rounds), 0),
            Target("processes left", sum(each.left for each in rounds), 0),
            Target("slowest report of a crash", slowest, 2, " s"),
            Target("logs on 5 GB, against 1 MB", large_s / small_s, 1.5, "×"),
        ]
    )


if __name__ == "__main__":
    main()

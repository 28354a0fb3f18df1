"""`gpubench build` beside the script that it replaces, over a real sshd 50 ms away.

    .venv/bin/python -m benchmarks.sync_speed

Both work on the same tree, in turns, so that a busy moment hits them alike. The edited file is a
header that nothing includes, which leaves compile time out of both.
"""

import argparse
import os
import random
import shlex
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from benchmarks.reporting import Target, conclude, print_machine, print_table
from tests.rig.project import Project

ROUND_TRIP_S = 0.05
EDITED = "src/000/file00000.h"

GPUBENCH = "gpubench build"
SCRIPT = "script"
SHARED_SCRIPT = "script, shared connection"
UNCHANGED, ONE_EDIT = "nothing changed", "one file edited"

IGNORED = """
    /build/ /dist/ .venv/ __pycache__/ *.egg-info/ .pytest_cache/ .vscode/ .idea/ .DS_Store *.swp
    *.o *.a *.so *.py[cod] *.cubin *.ptx *.fatbin *.ncu-rep *.nsys-rep *.log /data/** !/data/README
"""
MAKEFILE = """
build/kernel.o: kernels/scale/kernel.cu
\tmkdir -p build && nvcc -arch=sm_120 -c $< -o $@
"""


def make_project(folder: Path, files: int) -> Project:
    project = Project(folder, "openssh")
    project.sshd.behind_link(ROUND_TRIP_S)
    project.hosts(arch="sm_120")
    project.write(".gitignore", "\n".join(IGNORED.split()))
    subprocess.run(["git", "init", "--quiet", project.root], check=True)
    project.write("Makefile", MAKEFILE)
    project.write("kernels/scale/kernel.cu", "__global__ void scale(float* x) { *x *= 2; }\n")
    chance = random.Random(0)
    for number in range(files - 4):
        lines = (f"int v{chance.getrandbits(64):x};\n" for _ in range(chance.randint(20, 300)))
        project.write(f"src/{number // 40:03}/file{number:05}.h", "".join(lines).encode())
    return project


def build(project: Project) -> float:
    """Returns the peak resident memory, in MB, of the client or the largest of its children."""
    with project.start("build", stdout=subprocess.DEVNULL) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"gpubench build failed:\n{said}")
    return usage.ru_maxrss * 1024 / 1e6


def script(project: Project, folder: str, *ssh_options: str) -> Callable[[], object]:
    ssh = shlex.join(project.sshd.ssh(*ssh_options))
    line = (
        f"rsync -az --delete --exclude /.git --exclude /.gpubench --exclude /build "
        f"-e {shlex.quote(ssh)} ./ box:{folder} && {ssh} box make -s -C {folder}"
    )
    return lambda: subprocess.run(line, shell=True, cwd=project.root, env=project.env, check=True)


def race(project: Project, rounds: int) -> dict[tuple[str, str], list[float]]:
    """The seconds that each contender took in each round, by situation and contender."""
    socket = Path(project.env["XDG_RUNTIME_DIR"], "gpubench", "script")  # ended with the project
    contenders = {
        GPUBENCH: (lambda: build(project), project.dir),
        SCRIPT: (script(project, "plain"), project.home / "plain"),
        SHARED_SCRIPT: (script(project, "shared", f"-S{socket}"), project.home / "shared"),
    }
    build(project)
    subprocess.run(project.sshd.ssh("-fNM", f"-S{socket}", "box"), check=True)
    for _ in range(2):  # the first fills the host's folders, the second the caches
        for run, _ in contenders.values():
            run()
        time.sleep(2)  # gpubench reads a file again for as long as it has only just changed

    seconds = defaultdict(list)
    for situation in (UNCHANGED, ONE_EDIT):
        for _ in range(rounds):
            if situation == ONE_EDIT:
                project.write(EDITED, (project.root / EDITED).read_text() + "int more;\n")
            for name, (run, mirror) in contenders.items():
                started = time.perf_counter()
                run()
                seconds[situation, name].append(time.perf_counter() - started)
                if (mirror / EDITED).read_bytes() != (project.root / EDITED).read_bytes():
                    raise SystemExit(f"{name} left the host with an old file")
    return seconds


def peak_memory(project: Project) -> dict[str, float]:
    peaks = {"first sync": build(project)}
    time.sleep(2)
    peaks[UNCHANGED] = max(build(project), build(project))
    project.write(EDITED, "int edited;\n")
    return peaks | {ONE_EDIT: build(project)}


def spread(seconds: list[float]) -> str:
    ms = [value * 1e3 for value in seconds]
    return f"{statistics.median(ms):.0f} ({min(ms):.0f}–{max(ms):.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--no-memory", action="store_true", help="leave out the 20,000 files")
    options = parser.parse_args()
    print_machine()

    with tempfile.TemporaryDirectory() as folder, make_project(Path(folder), 2_000) as project:
        seconds = race(project, options.rounds)
    names = (GPUBENCH, SCRIPT, SHARED_SCRIPT)
    print_table(
        ("2,000 files, ms: median (range)", *names),
        [
            (case, *(spread(seconds[case, name]) for name in names))
            for case in (UNCHANGED, ONE_EDIT)
        ],
    )
    median = {key: statistics.median(values) for key, values in seconds.items()}
    limits = [(UNCHANGED, SCRIPT, 1 / 3), (UNCHANGED, SHARED_SCRIPT, 1), (ONE_EDIT, SCRIPT, 0.6)]
    targets = [
        Target(f"{case}: gpubench / {rival}", median[case, GPUBENCH] / median[case, rival], limit)
        for case, rival, limit in limits
    ]

    if not options.no_memory:
        with tempfile.TemporaryDirectory() as folder, make_project(Path(folder), 20_000) as project:
            peaks = peak_memory(project)
        targets += [Target(f"20,000 files, {case}", mb, 150, " MB") for case, mb in peaks.items()]
    conclude(targets)


if __name__ == "__main__":
    main()

"""`gpubench build` beside the script that it replaces, over a real sshd 50 ms away.

    .venv/bin/python -m benchmarks.sync_speed

Both work on the same tree, in turns, so that a busy moment hits them alike. The edited file is a
header that nothing includes, which leaves compile time out of both. gpubench is installed as a user
would: by pip, into a new virtual environment.
"""

import argparse
import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from benchmarks.reporting import Target, conclude, print_machine, print_table
from tests.rig.project import Project
from tests.rig.tools import CHECKOUT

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


def install(venv: Path) -> Path:
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", CHECKOUT], check=True)
    return venv / "bin/gpubench"


def make_project(folder: Path, files: int, with_git: bool = True) -> Project:
    project = Project(folder, "openssh")
    project.sshd.behind_link(ROUND_TRIP_S)
    project.hosts(arch="sm_120")
    project.write(".gitignore", "\n".join(IGNORED.split()))
    project.write("notes.log")  # ignored, so git is asked whether it tracks it
    project.write("Makefile", MAKEFILE)
    project.write("kernels/scale/kernel.cu", "__global__ void scale(float* x) { *x *= 2; }\n")
    chance = random.Random(0)
    for number in range(files - 4):
        lines = (f"int v{chance.getrandbits(64):x};\n" for _ in range(chance.randint(20, 300)))
        project.write(f"src/{number // 40:03}/file{number:05}.h", "".join(lines).encode())
    for arguments in (["init", "--quiet"], ["add", "."]) if with_git else ():
        subprocess.run(["git", *arguments], cwd=project.root, check=True)
    return project


def build(gpubench: Path, project: Project) -> float:
    """Returns the peak resident memory, in MB, of the client or the largest of its children."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [gpubench, "build"], cwd=project.root, env=project.env, text=True, **pipes
    ) as process:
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


def race(gpubench: Path, project: Project, rounds: int) -> dict[tuple[str, str], list[float]]:
    """The seconds that each contender took in each round, by situation and contender."""
    socket = Path(project.env["XDG_RUNTIME_DIR"], "gpubench", "script")  # ended with the project
    contenders = {
        GPUBENCH: (lambda: build(gpubench, project), project.dir),
        SCRIPT: (script(project, "plain"), project.home / "plain"),
        SHARED_SCRIPT: (script(project, "shared", f"-S{socket}"), project.home / "shared"),
    }
    build(gpubench, project)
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


def peak_memory(gpubench: Path, project: Project) -> dict[str, float]:
    peaks = {"first sync": build(gpubench, project)}
    time.sleep(2)
    peaks[UNCHANGED] = max(build(gpubench, project), build(gpubench, project))
    project.write(EDITED, "int edited;\n")
    return peaks | {ONE_EDIT: build(gpubench, project)}


def spread(seconds: list[float]) -> str:
    ms = [value * 1e3 for value in seconds]
    return f"{statistics.median(ms):.0f} ({min(ms):.0f}–{max(ms):.0f})"


def speed_targets(gpubench: Path, rounds: int, with_git: bool) -> list[Target]:
    kind = "with git" if with_git else "without git"
    with (
        tempfile.TemporaryDirectory() as folder,
        make_project(Path(folder), 2_000, with_git) as project,
    ):
        seconds = race(gpubench, project, rounds)
    names = (GPUBENCH, SCRIPT, SHARED_SCRIPT)
    print_table(
        (f"2,000 files {kind}, ms: median (range)", *names),
        [
            (case, *(spread(seconds[case, name]) for name in names))
            for case in (UNCHANGED, ONE_EDIT)
        ],
    )
    median = {key: statistics.median(values) for key, values in seconds.items()}
    limits = [(UNCHANGED, SCRIPT, 0.25), (UNCHANGED, SHARED_SCRIPT, 1), (ONE_EDIT, SCRIPT, 0.6)]
    return [
        Target(
            f"{kind}, {case}: gpubench / {rival}",
            median[case, GPUBENCH] / median[case, rival],
            limit,
        )
        for case, rival, limit in limits
    ]


def memory_targets(gpubench: Path) -> list[Target]:
    with tempfile.TemporaryDirectory() as folder, make_project(Path(folder), 20_000) as project:
        peaks = peak_memory(gpubench, project)
    return [Target(f"20,000 files, {case}", mb, 150, " MB") for case, mb in peaks.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--no-memory", action="store_true", help="leave out the 20,000 files")
    parser.add_argument("--program", type=Path, help="a `gpubench` that is installed already")
    options = parser.parse_args()
    print_machine()

    with tempfile.TemporaryDirectory() as venv:
        gpubench = options.program.absolute() if options.program else install(Path(venv))
        targets = speed_targets(gpubench, options.rounds, with_git=True)
        targets += speed_targets(gpubench, options.rounds, with_git=False)
        targets += [] if options.no_memory else memory_targets(gpubench)
    conclude(targets)


if __name__ == "__main__":
    main()

"""What a `cmake` target costs, beside CMake and ninja by hand, on a local host.

    .venv/bin/python -m benchmarks.cmake_speed

Both build examples/cmake, in turns, so that a busy moment hits them alike.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.reporting import print_machine, print_table
from tests.rig.examples import copy_example
from tests.rig.project import Project

FIRST, UNCHANGED, ONE_EDIT = "first build", "nothing to do", "one .cu file edited"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    print_machine()

    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, Project(Path(folder)) as project:
        copy_example(project, "cmake")
        build, source = project.folder / "by-hand", project.root / "src/scale.cu"

        def by_hand() -> None:
            options = ["-GNinja", "-DSCALE_TESTS=ON", "-DCMAKE_CUDA_ARCHITECTURES=120-real"]
            configure = [] if build.exists() else [["-S", project.root, "-B", build, *options]]
            for words in (*configure, ["--build", build]):
                subprocess.run(["cmake", *words], env=project.env, check=True, capture_output=True)

        ways = {"gpubench": lambda: project.run("build", "--arch", "sm_120"), "by hand": by_hand}
        for situation in (FIRST, *[ONE_EDIT] * rounds, *[UNCHANGED] * rounds):
            if situation == ONE_EDIT:
                source.write_text(source.read_text() + "\n")
            for name, way in ways.items():
                started = time.perf_counter()
                way()
                seconds[situation, name].append(time.perf_counter() - started)

    print_table(
        ("ms, median", *ways),
        [
            (case, *(f"{statistics.median(seconds[case, name]) * 1e3:.0f}" for name in ways))
            for case in (FIRST, ONE_EDIT, UNCHANGED)
        ],
    )


if __name__ == "__main__":
    main()

"""Builds the timing library once, and runs programs on it as the job runner would."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.rig import tools

HARNESS = tools.CHECKOUT / "gpubench" / "harness"
PROGRAMS = Path(__file__).parent / "programs"


class Outcome(NamedTuple):
    status: int
    output: str
    events: list

    @property
    def results(self):
        return [event for event in self.events if event["event"] == "result"]

    @property
    def variants(self):
        return {result["variant"]: result for result in self.results}

    @property
    def last_line(self):
        return self.output.splitlines()[-1]


class Toolchain:
    def __init__(self, folder):
        self.folder = folder
        nvcc = tools.need("nvcc")
        self.nvcc = [nvcc, "-O3", "-std=c++17", "-arch=sm_80", "-Xcompiler=-fPIC"]
        self.nvcc += [f"-I{HARNESS}/include", f"-I{HARNESS}/src", f"-L{nvcc.parents[1]}/lib"]
        strict = ["-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra"]
        self.objects = [
            self.compile(f"{source.stem}.o", "-c", source, *strict)
            for source in (HARNESS / "src").glob("*.cu")
        ]
        self.library = self.compile("libgpubench.so", "-shared", *self.objects)

    def compile(self, name, *arguments):
        subprocess.run([*self.nvcc, *arguments, "-o", self.folder / name], check=True)
        return self.folder / name

    def program(self, name, *sources):
        """From programs/NAME.cu unless `sources` are given; built once."""
        if (self.folder / name).exists():
            return self.folder / name
        return self.compile(name, *(sources or [PROGRAMS / f"{name}.cu"]), *self.objects)

    def run(self, *command, gpu=False, **settings):
        """`settings` are GPUBENCH_* variables, in lower case and without the prefix."""
        with tempfile.TemporaryFile() as events:
            settings = {"fd": events.fileno(), "harness_lib": self.library, **settings}
            env = {**os.environ, "PYTHONPATH": str(tools.CHECKOUT)}
            env |= {f"GPUBENCH_{key.upper()}": str(value) for key, value in settings.items()}
            if gpu is not True:
                env["CUDA_VISIBLE_DEVICES"] = gpu or ""
            done = subprocess.run(
                command,
                env=env,
                pass_fds=[events.fileno()],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            events.seek(0)
            lines = [json.loads(line, parse_constant=pytest.fail) for line in events]
        return Outcome(done.returncode, done.stdout, lines)

    def script(self, name, *arguments, python=sys.executable, **settings):
        return self.run(python, PROGRAMS / f"{name}.py", *arguments, **settings)


@pytest.fixture(scope="session")
def toolchain(tmp_path_factory):
    return Toolchain(tmp_path_factory.mktemp("harness"))

"""A temporary project whose host is this machine, with a recipe `sglang` for the real SGLang."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

CHECKOUT = Path(__file__).resolve().parents[1]
PORT = 31000

_INSTALLED = (
    Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "gpubench-tests/sglang"
)
_ANYWHERE = {"sampling-backend": "pytorch", "grammar-backend": "none", "enable-metrics": True}
_ON_A_GPU = {
    "attention-backend": "triton",
    "disable-piecewise-cuda-graph": True,
    "mem-fraction-static": 0.4,
    "max-total-tokens": 1 << 18,
    "cuda-graph-max-bs": 8,
}
_ON_A_CPU = {
    "device": "cpu",
    "dtype": "float32",
    "attention-backend": "torch_native",
    "disable-overlap-schedule": True,
    "mem-fraction-static": 0.5,
    "max-total-tokens": 8192,
    "context-length": 2048,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cpu", action="store_true", help="the SGLang of scripts/test --engines")
    parser.add_argument("--python", default=_INSTALLED / "venv/bin/python", help="with SGLang")
    parser.add_argument("--model", default=_INSTALLED / "model")


class SglangProject:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.root = folder / "project"
        self.root.mkdir()
        self._env = os.environ | {"XDG_STATE_HOME": str(folder / "state"), "COLUMNS": "120"}
        self._env["PYTHONPATH"] = os.pathsep.join([str(CHECKOUT), *sys.path[1:]])
        self.engine_env = {
            "SGLANG_HOST_IP": "127.0.0.1",
            "GLOO_SOCKET_IFNAME": "lo",
            "PYTHONPATH": "",
        }
        if options.cpu:
            if len(socket.if_nameindex()) > 1:
                sys.exit(
                    "SGLang listens on every address: use on_loopback_alone of scripts/engines.sh"
                )
            self.engine_env |= {"SGLANG_USE_CPU_ENGINE": "1", "OMP_NUM_THREADS": "1"}
            self.engine_env["LD_LIBRARY_PATH"] = str(_INSTALLED / "driver")
        own = _ON_A_CPU if options.cpu else _ON_A_GPU
        recipe = {
            "engine": "sglang",
            "gpus": [] if options.cpu else [0],
            "port": PORT,
            "args": {"model-path": str(options.model), "port": PORT, **_ANYWHERE, **own},
            "env": self.engine_env,
        }
        host = {"dir": str(folder / "mirror"), "python": str(options.python)}
        host |= {"transport": "local", "require_gpu": not options.cpu}
        (self.root / "recipes").mkdir()
        (self.root / "recipes/sglang.yaml").write_text(yaml.safe_dump(recipe))
        (self.root / "hosts.yaml").write_text(yaml.safe_dump({"hosts": {"here": host}}))

    def run(self, *arguments: object, check: bool = True) -> str:
        command = [sys.executable, "-m", "gpubench", *map(str, arguments)]
        options: dict[str, Any] = {"cwd": self.root, "env": self._env, "stdout": subprocess.PIPE}
        return str(subprocess.run(command, text=True, check=check, **options).stdout)

    def measure(self, *arguments: object) -> Any:
        """Prints what a user would see, and returns the run's findings."""
        print(f"\n$ gpubench {' '.join(map(str, arguments))}\n{self.run(*arguments)}", flush=True)
        return json.loads(self.run("show", "--json"))["serving"]


@contextmanager
def sglang_project(options: argparse.Namespace) -> Iterator[SglangProject]:
    with tempfile.TemporaryDirectory() as folder:
        project = SglangProject(Path(folder), options)
        try:
            yield project
        finally:
            project.run("stop", "sglang", check=False)

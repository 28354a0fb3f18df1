"""Finds the outside programs that tests use, wherever scripts/test or the machine keeps them."""

import functools
import glob
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
_VENV = CHECKOUT / ".venv"

quick = False  # set by --quick


def need(name):
    """The tool's path. Without it the test is skipped, but CI, which must run them all, fails."""
    if quick:
        pytest.skip(f"--quick leaves out what needs {name}")
    if path := find(name):
        return path
    reason = f"{name} is not installed; scripts/test gets it"
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


@functools.cache
def find(name):
    if name.endswith("_wrapper.so"):
        return next(
            map(Path, glob.glob(f"/usr/lib*/{name}") + glob.glob(f"/usr/lib/*/{name}")), None
        )
    if name == "wheels":  # of CMake and ninja
        return next((wheel.parent for wheel in _VENV.glob("wheels/cmake-*.whl")), None)
    folders = [
        *os.get_exec_path(),
        "/usr/sbin",
        "/usr/local/cuda/bin",
        f"{sysconfig.get_path('purelib')}/nvidia/cu13/bin",
        *_VENV.glob("lib/python*/site-packages/nvidia/cu13/bin"),
        *_VENV.glob("tools/*/bin"),
    ]
    paths = filter(None, (shutil.which(name, path=str(folder)) for folder in folders))
    if name.startswith("python"):
        paths = filter(None, map(_interpreter_behind, paths))
    return next(map(Path, paths), None)


def _interpreter_behind(path):
    """A version manager's shim exists even when it cannot run, and is slow when it can."""
    command = [path, "-c", "import sys; print(sys.executable)"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()

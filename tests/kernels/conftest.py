"""Builds the kernels once, for sm_120, into a library that also exposes the CPU references."""

import ctypes
import runpy
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.rig import tools

KERNELS = tools.CHECKOUT / "kernels"


@pytest.fixture(scope="session")
def compiled(nvcc, tmp_path_factory):
    """The library's `path`, and the compiler's `report`."""
    path = tmp_path_factory.mktemp("kernels") / "libkernels.so"
    sources = [s for s in KERNELS.glob("*/*.cu") if not s.name.startswith(("test", "bench"))]
    sources.append(Path(__file__).with_name("references.cu"))
    flags = ["-O3", "-std=c++17", "-arch=sm_120", "-Werror=all-warnings", "-Xptxas=-v"]
    flags += ["-shared", "-Xcompiler=-fPIC", f"-I{KERNELS}", f"-L{nvcc.parents[1]}/lib"]
    done = subprocess.run([nvcc, *flags, *sources, "-o", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(path=path, report=done.stderr)


@pytest.fixture(scope="session")
def library(compiled):
    loaded = ctypes.CDLL(compiled.path)
    loaded.ddtree_last_error.restype = ctypes.c_char_p
    return loaded


@pytest.fixture(scope="session")
def specification():
    return SimpleNamespace(**runpy.run_path(KERNELS / "ddtree" / "specification.py"))

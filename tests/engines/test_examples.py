"""The examples that need PyTorch, which SGLang's environment has."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.benches import processes
from tests.rig.examples import copy_example, edit, rebuilt, single_tests

VENV = Path(os.environ.get("GPUBENCH_TEST_SGLANG", ""), "venv")


@pytest.fixture
def with_torch(project):
    """The keys of a host whose Python has that environment's packages, and this one's pytest."""
    venv, (packages,) = project.home / "venv", VENV.glob("lib/python*/site-packages")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (own,) = venv.glob("lib/python*/site-packages")
    (own / "more.pth").write_text(f"{packages}\n{Path(pytest.__file__).parents[1]}\n")
    (venv / "bin/ninja").symlink_to(VENV / "bin/ninja")
    return {"python": str(venv / "bin/python")}


def test_triton_needs_no_nvcc(project, with_torch):
    project.hosts(cuda="/nowhere", **with_torch)
    copy_example(project, "triton")
    result = project.json("bench")
    assert [*single_tests(result).values()] == [("passed", "")] * 3
    assert processes(result)[-1]["reason"] == "there is no GPU"


def test_a_pytorch_extension_is_built_imported_and_built_again(project, with_torch, nvcc):
    project.hosts(**with_torch)
    copy_example(project, "extension")
    result = project.json("bench")
    assert single_tests(result) == {
        "tests/test_square.py::test_square[cpu]": ("passed", ""),
        "tests/test_square.py::test_square[cuda]": ("skipped", "there is no GPU"),
    }
    (kernel,) = result["run"]["hosts"][0]["revisions"][0]["kernels"]
    assert (kernel["name"], kernel["arch"]) == ("square_kernel", "sm_120")
    assert rebuilt(project) == {}

    (slow,) = project.dir.glob(".gpubench/workspaces/*.built/*/objects/**/ops.o")
    compiled_ns = slow.stat().st_mtime_ns
    edit(project, "csrc/square.cu", "square_kernel(", "renamed(")
    edit(project, "csrc/square.cu", "square_kernel<", "renamed<")
    (step,) = (step for step in project.json("build")["steps"] if step["reason"])
    assert (step["reason"], step["kernels"][0]["name"]) == ("csrc/square.cu changed", "renamed")
    assert slow.stat().st_mtime_ns == compiled_ns

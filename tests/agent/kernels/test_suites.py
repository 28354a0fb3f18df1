"""pytest entries, with the real pytest, on a host without nvcc."""

import sys

import pytest

from tests.rig.benches import processes, script, target
from tests.rig.examples import single_tests

pytestmark = pytest.mark.slow

TESTS = """
import os, pytest
def test_env(): assert os.environ["MODE"] == "own"
@pytest.mark.parametrize("n", [1, 2])
def test_size(n): assert n == 1, "too large"
class TestGroup:
    def test_card(self): pytest.skip("no card")
"""


@pytest.fixture
def python_only(project):
    project.hosts(cuda="/nowhere", python=sys.executable)
    project.write("tests/test_ops.py", TESTS)
    target(project, test=[{"pytest": ["tests"]}], env={"MODE": "own"})
    return project


def test_each_test_has_its_result(python_only):
    result = python_only.json("test", expect=1)
    assert single_tests(result) == {
        "tests/test_ops.py::test_env": ("passed", ""),
        "tests/test_ops.py::test_size[1]": ("passed", ""),
        "tests/test_ops.py::test_size[2]": ("failed", "AssertionError: too large"),
        "tests/test_ops.py::TestGroup::test_card": ("skipped", "no card"),
    }
    assert result["run"]["hosts"][0]["toolchain"] is None
    assert "passed  tests/test_ops.py::test_env" in python_only.run("show").stdout
    ran = python_only.run("test", expect=1)
    assert "among the sources" not in ran.stderr
    assert "failed  tests/test_ops.py::test_size[2]: AssertionError: too large" in ran.stdout
    assert "skipped tests/test_ops.py::TestGroup::test_card: no card" in ran.stdout
    assert "tests: 2 passed, 1 failed, 1 skipped" in ran.stdout


def test_arguments_after_the_dashes_reach_the_tests(python_only):
    for names in (["k"], []):
        result = python_only.json("test", *names, "--", "-k", "env or card")
        assert len(single_tests(result)) == 2
    assert len(single_tests(python_only.json("test", "--", "k", expect=1))) == 4
    error = python_only.json("test", "--", "-k", "evn", expect=2)["error"]
    assert error["what"] == "no test matches -k evn"
    one = "tests/test_ops.py::test_env"
    assert [*single_tests(python_only.json("test", "--", one))] == [one]


def test_pytorchs_own_builds_are_the_workspaces_and_wait_for_no_dead_process(project):
    folder = "${TORCH_EXTENSIONS_DIR:?}/op"
    script(project, "t.sh", f"mkdir -p {folder}; set -C; echo >{folder}/lock && echo >>{folder}/n")
    target(project, test=["t.sh"])
    for _ in range(2):
        project.run("test")
    (runs,) = project.dir.glob(".gpubench/workspaces/*/torch_extensions/op/n")
    assert runs.read_text() == "\n\n"


def test_a_bare_name_is_looked_up_on_the_path(python_only):
    target(python_only, test=[{"program": "pytest", "args": ["-k", "card"]}])
    assert [*single_tests(python_only.json("test")).values()] == [("skipped", "no card")]


def test_a_python_without_pytest_is_named(python_only):
    python = python_only.stub("bare", f'exec {sys.executable} -S "$@"')
    python_only.hosts(cuda="/nowhere", python=str(python))
    (ran,) = processes(python_only.json("test", expect=1))
    assert "bare has no pytest" in ran["reason"]


def test_one_start_of_python_tells_the_style_of_every_file(project):
    starts = project.home / "starts"
    python = project.stub("counted", f'echo "$@" >>{starts}; exec {sys.executable} "$@"')
    project.hosts(cuda="/nowhere", python=str(python))
    for name in ("a/test_one", "a/test_two", "b/test_three"):
        project.write(f"kernels/{name}.py", "assert True")
    assert len(processes(project.json("test"))) == 3
    assert starts.read_text().count("python_style.py") == 1


def test_what_needs_compiling_still_needs_nvcc(python_only):
    python_only.write("kernels/cuda/test.cu", "int main() {}")
    assert python_only.json("test", expect=3)["error"]["what"] == "nvcc was not found"
    python_only.run("test", "k", "--", "-k", "env")

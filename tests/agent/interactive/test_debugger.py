"""Real nvcc, gdb and cuda-gdb, through a real pseudo-terminal. The programs need no card."""

import shutil

import pytest

from gpubench.storage import locks
from tests.rig import tools
from tests.rig.terminal import Keyboard
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.usefixtures("nvcc")

SOURCE = """
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int twice(int half) {
  return 2 * half;
}
int main(int count, char** words) {
  printf("%d on %s with %s\\n", twice(21), getenv("CUDA_VISIBLE_DEVICES"), words[count - 1]);
  for (;;) pause();
}
"""


def write(project, *more):
    tools.need("gdb")
    project.write("src/main.cpp", SOURCE)
    target = {"sources": ["src/*.cpp"], "test": [{"args": ["own"]}, *more]}
    project.write("kernels/build.yaml", f"targets: {{t: {target}}}")


def test_a_session_stops_at_a_line_on_its_locked_card_and_takes_ctrl_c(any_project):
    write(any_project)
    uuids = [any_project.smi.add() for _ in range(2)]
    with Keyboard(any_project, "debug", "t", "--gpu", "1", "--", "a b") as keys:
        keys.expect(r"\(gdb\) ")
        held = [path.name for path in any_project.locks.iterdir() if locks.is_held(path)]
        assert [uuids[1] in name for name in held] == [True]
        keys.type("set style enabled off\rbreak twice\rrun\r")
        keys.expect(r"twice \(half=21\) at .*main.cpp:5\s+5\s+return 2 \* half;")
        keys.type("continue\r")
        keys.expect(f"42 on {uuids[1]} with a b")
        keys.type("\x03")
        keys.expect(r"(?s)received signal SIGINT.*\(gdb\) ")
        keys.type("set confirm off\rquit 5\r")
        assert (keys.wait(), keys.restored) == (5, True)
    wait_until(lambda: not any_project.processes(), "everything to end")


def test_a_shared_card_needs_force_and_cuda_gdb_finds_the_sources_of_a_cached_build(project):
    write(project)
    (project.bin / "cuda-gdb").symlink_to(tools.need("cuda-gdb"))
    project.smi.add()
    project.smi.tenant(0, pid=4242, used_mib=80_000)
    refused = project.run("debug", "t", expect=4).stderr
    assert "--force" in refused
    assert "compiled" not in refused
    assert "compiled" in project.run("debug", "t", "--force").stderr

    (compiled_in,) = (p for p in (project.dir / ".gpubench/snapshots").iterdir() if p.is_dir())
    shutil.rmtree(compiled_in)
    project.write("notes.md")
    done = project.run("debug", "t", "--force", input="list twice\n")
    assert "compiled" not in done.stderr
    assert "(cuda-gdb)" in done.stdout
    assert "return 2 * half;" in done.stdout


def test_a_neighbour_that_arrives_ends_the_session(project):
    write(project)
    project.smi.add()
    with Keyboard(project, "debug", "t") as keys:
        keys.expect(r"\(gdb\) ")
        project.smi.tenant(0, pid=4242, used_mib=80_000)
        keys.expect("another process arrived on GPU 0")
        assert (keys.wait(), keys.restored) == (4, True)


def test_a_target_with_several_tests_asks_for_one(project):
    write(project, {"args": ["other"]})
    assert "gpubench debug t/test1" in project.run("debug", "t", expect=2).stderr
    assert "t/test2" in project.run("debug", "t/test2", "--dry-run").stdout


def test_a_ctest_test_has_its_crashs_line_an_output_and_a_debugger(project):
    for name in ("cmake", "ninja", "gdb"):
        tools.need(name)
    lists = """
        cmake_minimum_required(VERSION 3.16)
        project(p C)
        enable_testing()
        add_executable(tool tool.c)
        target_compile_options(tool PRIVATE -g)
        add_test(NAME first COMMAND tool one)
        add_test(NAME second COMMAND tool one two)
    """
    project.write("CMakeLists.txt", lists)
    project.write("tool.c", "int main(int count) {\n  return count > 2 ? *(volatile int*)0 : 0;\n}")
    project.write("kernels/build.yaml", "targets: {p: {cmake: {source: .}}}")
    assert "crashed at tool.c:2" in project.run("test", expect=1).stdout
    assert [output["name"] for output in project.json("build")["outputs"]] == ["p/tool"]
    shown = project.run("debug", "p/second", input="break main\nrun\n").stdout
    assert "main (count=3)" in shown

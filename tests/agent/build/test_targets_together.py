"""Targets that differ, clash or fail, side by side. Real nvcc, on C++ where that will do."""

import ctypes
import sys

import pytest

from tests.rig.benches import processes, rows, script, target
from tests.rig.examples import copy_example
from tests.rig.executables import write_library

pytestmark = pytest.mark.usefixtures("nvcc")

WGMMA = '__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }\nint main() {}\n'


def outcomes(result):
    return {(p["kind"], p["name"]): p["status"] for p in processes(result)}


def test_two_targets_may_define_the_same_names(project):
    for name, value in (("a", 1), ("b", 2)):
        source = f"""
            __global__ void naive(float* x) {{ *x = {value}; }}
            int helper() {{ return {value}; }}
            extern "C" int launch() {{ return {value}; }}
            extern "C" int ask_{name}() {{ int (*volatile call)() = helper; return call(); }}
        """
        project.write(f"kernels/{name}/k.cu", source)
    built = project.json("build")
    assert "the library has them as a_launch, b_launch" in built["steps"][-1]["warnings"]
    library = ctypes.CDLL(built["outputs"][0]["path"])
    assert [library.ask_a(), library.ask_b(), library.a_launch(), library.b_launch()] == [1, 2] * 2


def test_what_does_not_compile_stops_nothing_else(project):
    prints = '#include <cstdio>\nint shared();\nint main() { puts("took 2"); return %s; }\n'
    project.write("dev/good.cpp", prints % "shared()")
    project.write("dev/wrong.cpp", prints % "1")
    project.write("dev/broken.cpp", prints % "nonsense")
    project.write("dev/shared.cpp", "int shared() { return 0; }\n")
    project.write(
        "kernels/build.yaml",
        """
        targets:
          dev:
            sources: [dev/*.cpp]
            test: [dev/]
            bench: [{program: dev/*.cpp, rows: 'took (?P<time>.+)', unit: us}]
          one: {sources: [dev/*.cpp], test: [dev/good.cpp]}
          made: {make: exit 2, test: [./never]}
        """,
    )
    result = project.json("bench", "dev", expect=1)
    assert result["error"]["what"] == "dev/broken.cpp does not compile"
    assert "dev/broken.cpp:3:" in result["error"]["evidence"]
    assert outcomes(result) == {
        ("test", "dev/broken"): "failed",
        ("bench", "dev/broken"): "failed",
        ("test", "dev/good"): "passed",
        ("bench", "dev/good"): "passed",
        ("test", "dev/wrong"): "failed",
        ("bench", "dev/wrong"): "skipped",
    }
    assert [row["case"] for row in rows(result)] == ["dev/good"]
    alone = outcomes(project.json("bench", "dev/good"))
    assert alone == {("test", "dev/good"): "passed", ("bench", "dev/good"): "passed"}
    found = outcomes(project.json("test", "made", "one", expect=1))
    assert found == {("test", "made/test"): "failed", ("test", "one/test"): "passed"}


def test_each_way_to_name_a_library_links_and_runs(project):
    (folder := project.home / "my lib").mkdir()
    (project.home / "lib").symlink_to(folder)
    write_library(folder / "libf.so.1", "int f() { return 7; }", "-Wl,-soname,libf.so.1")
    (folder / "libf.so").symlink_to("libf.so.1")
    (folder / "f.h").write_text('extern "C" int f();\n')
    project.hosts(python=sys.executable, env={"PYTHONPATH": str(project.home)})
    project.write("main.cpp", "#include <f.h>\nint main() { return f() != 7; }\n")
    ways = [
        "~/lib/libf.so.1",
        f"{folder}/libf.so",
        "-L~/lib, f",
        f"-L, {folder}, -lf, '-Wl,-rpath,~/my lib', -pthread",
        "'lib:libf.so.1'",
    ]
    lines = (
        f"  t{number}: {{include: ['lib:'], libs: [{libs}], test: [main.cpp]}}\n"
        for number, libs in enumerate(ways)
    )
    lost = "  lost: {include: ['absent:include'], test: [main.cpp]}\n"
    project.write("kernels/build.yaml", "targets:\n" + "".join(lines) + lost)
    result = project.json("test", expect=1)
    assert [p["status"] for p in processes(result)] == ["failed", *["passed"] * len(ways)]
    assert "no package absent" in result["error"]["what"]


def test_a_target_has_its_own_architecture(project):
    project.smi.add(name="NVIDIA H100", compute_cap="9.0")
    project.write("k.cu", WGMMA)
    target(project, test=["k.cu"])
    assert "`arch: sm_90a`" in project.json("build", expect=1)["error"]["fix"]

    script(project, "check", 'test "$GPUBENCH_ARCH $MODE" = "$1"')
    project.write(
        "kernels/build.yaml",
        """
        targets:
          hopper:
            arch: sm_90a
            env: {MODE: own}
            test: [k.cu, {program: check, args: [sm_90a own]}]
          blackwell: {arch: sm_120, test: [check]}
        """,
    )
    ran = project.run("test")
    assert "blackwell/test skipped: it is for sm_120, which this GPU does not run" in ran.stderr
    assert "tests: 2 passed, 0 failed, 1 skipped" in ran.stdout
    assert "hopper/test2 failed" in project.run("test", "--env", "MODE=other", expect=1).stderr
    assert "correct `arch` of blackwell" in project.run("test", "blackwell", expect=2).stderr


def test_several_gpus_are_a_choice_and_it_says_so(project):
    project.smi.add()
    project.smi.add()
    target(project, test=["true"])
    assert "it takes one of 0, 1" in project.run("test", "--gpu", "0,1").stderr


def test_the_example_of_standalone_programs_builds(project):
    copy_example(project, "standalone")
    found = {p["name"]: p["reason"] for p in processes(project.json("test"))}
    assert found == dict.fromkeys(["dev/negate", "dev/relu"], "there is no GPU")

"""Real programs and scripts on the real harness. They share a project, and so its compiles."""

import shutil
import sys

import pytest

from tests.rig import tools
from tests.rig.benches import rows
from tests.rig.project import Project

BENCH = """
    #include <cmath>
    #include <gpubench/bench.cuh>

    extern "C" float twice(float);

    int main() {
      gpubench::Bench bench("native");
      for (int n : {10, 20})
        bench.add({{"n", n}}, [=](gpubench::Case& c) {
          std::vector<float> out(n), expected(n, 4);
          c.expect(out, expected, 1e-6);
          c.cpu("native", [&] { for (float& x : out) x = twice(2); });
          if (n == 20) c.cpu("nan", [&] { for (float& x : out) x = NAN; });
        });
      return bench.run();
    }
"""
SCRIPT = """
    import ctypes, sys
    from gpubench import harness

    twice = harness.kernels().twice
    twice.restype, twice.argtypes = ctypes.c_float, [ctypes.c_float]
"""


@pytest.fixture(scope="module")
def scale(nvcc, tmp_path_factory):
    with Project(tmp_path_factory.mktemp("scale")) as project:
        project.hosts(python=sys.executable, env={"EXPECTED": str(project.folder / "expected")})
        project.write(
            "kernels/scale/twice.cpp", 'extern "C" float twice(float x) { return 2 * x; }'
        )
        project.write("kernels/scale/bench.cu", BENCH)
        project.write("kernels/scale/test.cu", 'extern "C" float twice(float);\n' + MAIN)
        project.write("kernels/scale/test.py", SCRIPT + "    sys.exit(twice(3) != 6)\n")
        project.write("kernels/scale/bench.py", SCRIPT + PYTHON_BENCH)
        project.write("kernels/scale/bench_peers.py", "print('peers ran'); exit(77)")
        yield project


MAIN = """#include <cstdio>
#include <cstdlib>
int main() { return twice(1) != 2 || fopen(getenv("EXPECTED"), "r"); }
"""
PYTHON_BENCH = """
    bench = harness.Bench(baseline="native")

    @bench.cases({"n": n} for n in (10, 20))
    def scale(case, n):
        case.expect([4.0] * n, tolerance=1e-6)
        case.cpu("python", lambda: [twice(2) for _ in range(n)])

    sys.exit(bench.run())
"""


def test_a_scripts_variant_stands_beside_a_programs_and_is_measured_against_its_baseline(scale):
    native, python = rows(scale.json("bench", "--case", "n=10"))
    assert [(row["case"], row["variant"]) for row in (native, python)] == [
        ("n=10", "native"),
        ("n=10", "python"),
    ]
    assert python["speedup"] == native["median_us"] / python["median_us"]


def test_nan_fails_its_variant_and_the_run_and_leaves_the_others_their_figures(scale):
    found = {row["variant"]: row for row in rows(scale.json("bench", "--case", "n=20", expect=1))}
    assert (found["nan"]["status"], found["nan"]["median_us"]) == ("failed", None)
    assert "NaN" in found["nan"]["reason"]
    assert found["native"]["median_us"] > 0


def test_bench_runs_the_tests_again_since_they_may_read_anything_on_the_host(scale):
    expected = scale.folder / "expected"
    scale.run("test")
    expected.touch()
    try:
        done = scale.run("bench", "--case", "n=10", expect=1)
    finally:
        expected.unlink()
    assert "test scale/test failed" in done.stderr
    assert not rows(scale.json("show"))


def test_peers_run_only_when_asked_for(scale):
    assert "peers ran" not in scale.run("bench", "--case", "n=10").stderr
    assert "peers ran" in scale.run("bench", "--case", "n=10", "--peers").stderr


def test_a_program_of_a_cmake_project_links_the_harness(scale):
    tools.need("cmake"), tools.need("ninja")
    shutil.copytree(tools.CHECKOUT / "examples/cmake", scale.root / "own")
    cmake = "{source: own, options: [-DSCALE_TESTS=ON], targets: [scale]}"
    target = f"{{cmake: {cmake}, test: [], bench: [bench_checked]}}"
    scale.write("kernels/build.yaml", f"targets: {{own: {target}}}")
    try:
        found = rows(scale.json("bench", "own"))
    finally:
        (scale.root / "kernels/build.yaml").unlink()
    assert {row["variant"]: row["status"] for row in found} == {
        "cpu": "passed",
        "kernel": "skipped",
    }

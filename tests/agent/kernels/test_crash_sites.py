"""The line of a crash, by real nvcc and gdb, and the command that runs a failed test again."""

import shlex

import pytest

from tests.rig import benches, tools

pytestmark = pytest.mark.slow

SOURCE = """
#include <string.h>
__attribute__((noinline)) size_t measure(const char* text) {
  return strlen(text) + 1;
}
int main(int count, char** words) { return measure(words[count]) == 5; }
"""


def test_a_crash_inside_a_library_names_the_projects_own_line(project, nvcc):
    tools.need("gdb")
    project.write("src/main.cpp", SOURCE)
    project.write("kernels/build.yaml", "targets: {t: {sources: [src/*.cpp], test: [{}]}}")
    done = project.run("test", expect=1)
    assert "crashed at src/main.cpp:3, in measure\n  return strlen(text) + 1;" in done.stderr
    (process,) = benches.processes(project.json("show", expect=None))
    assert (process["crashed_at"], process["reason"]) == ("src/main.cpp:3", "was killed by SIGSEGV")


def test_a_crash_at_the_start_of_an_inlined_function_names_that_line(project, nvcc):
    tools.need("gdb")
    main = "int main(int, char** words) { return first((int*)words[1]); }"
    project.write("src/main.cpp", f"static int first(volatile int* p) {{ return *p; }}\n{main}\n")
    project.write("kernels/build.yaml", "targets: {t: {sources: [src/*.cpp], test: [{}]}}")
    assert "crashed at src/main.cpp:1, in " in project.run("test", expect=1).stderr


def faulting(project):
    """A kernel's fault as CUDA words it, and as compute-sanitizer reports it."""
    project.smi.add()
    project.write("lib/poke.cuh", "\n\np[i] = 1;\n")
    benches.script(project, "test.sh", "echo an illegal memory access was encountered; exit 1")
    benches.target(project, test=["test.sh"])
    report = "Invalid __global__ write of size 4 bytes", "    at poke(int *)+0x70 in poke.cuh:3"
    lines = (f"echo '========= {line}'" for line in report)
    project.stub("compute-sanitizer", "\n".join([f"touch {project.home}/ran", *lines]))


def test_a_kernels_fault_goes_to_the_sanitizer_but_never_on_a_shared_card(project, nvcc):
    faulting(project)
    assert "crashed at lib/poke.cuh:3, in poke(int *)" in project.run("test", expect=1).stderr
    (project.home / "ran").unlink()
    project.smi.tenant(0, pid=4242, used_mib=80_000)
    assert "not run again on a shared GPU" in project.run("test", expect=1).stderr
    assert not (project.home / "ran").exists()


def test_the_command_that_is_printed_runs_that_test_alone_and_as_it_ran(project, nvcc):
    log = project.home / "log"
    for name in ("a [1].txt", "b.txt"):
        project.write(f"data/{name}")
    benches.script(
        project, "test.sh", f'echo "$X $GPUBENCH_PARAM_N $*" >>{log}; [ "$2" = data/b.txt ]'
    )
    benches.target(project, test=[{"program": "test.sh", "each": "data/*"}, {"program": "true"}])
    done = project.run("test", "k", "--env", "X=x y", "-D", "N=2", "--", "-k", expect=1)
    (line,) = (line for line in done.stdout.splitlines() if line.startswith("to run it again: "))
    log.unlink()
    again = project.run(*shlex.split(line)[5:], expect=1)
    assert log.read_text() == "x y 2 -k data/a [1].txt\n"
    assert "tests: 0 passed, 1 failed" in again.stdout
    assert "there is no test or bench" in project.run("test", "k/x", expect=2).stderr


def test_a_bench_that_crashes_fails_the_variant_that_it_was_trying(project, nvcc):
    project.run("init")
    bench = project.root / "kernels/saxpy/bench.cu"
    crash = "if (n > 1 << 16) *(volatile int*)nullptr = 0; for (int i"
    bench.write_text(bench.read_text().replace("for (int i", crash))
    (table,) = project.json("bench", "--variant", "cpu", expect=1)["tables"]
    assert [(row["case"], row["status"], row["reason"]) for row in table["rows"]] == [
        ("n=65536", "passed", ""),
        ("n=4194304", "failed", "was killed by SIGSEGV"),
    ]

"""What needs a real card: NVIDIA's tools, and kernels that fault or never end."""

import os

import pytest

from tests.rig.benches import processes, script, target
from tests.rig.terminal import Keyboard

pytestmark = pytest.mark.skipif(not os.path.exists("/dev/nvidiactl"), reason="needs a GPU")

PROGRAM = """
    #include <cstdlib>
    #include <string>

    __global__ void store(int* to, int at) { to[at] = 1; }

    int main(int, char** arguments) {
      std::string what = arguments[1];
      if (what == "fail early") return 1;
      if (what == "crash early") abort();
      int* to;
      cudaMalloc(&to, 4);
      store<<<1, 1>>>(to, what == "overrun");
      cudaDeviceSynchronize();
      if (what == "crash late") abort();
      return what == "fail late" ? 3 : what == "skip" ? 77 : 0;
    }
"""


def with_the_card(project):
    """With the machine's own locks too, so that tests which run at once take turns on it."""
    project.smi.program.unlink()
    names = ("PATH", "LD_LIBRARY_PATH", "GPUBENCH_LOCK_DIR")
    project.hosts(env={name: os.environ.get(name, "") for name in names})
    return project


@pytest.fixture
def on_the_card(project, nvcc):
    project.write("main.cu", PROGRAM)
    return with_the_card(project)


@pytest.fixture
def saxpy(project, nvcc):
    """The source of the template's kernels, in a project of its own."""
    (project.root / "hosts.yaml").unlink()
    project.run("init")
    return with_the_card(project).root / "kernels/saxpy/saxpy.cu"


def plant(source, before, code):
    """Returns the number of the new line."""
    start, found, rest = source.read_text().partition(before)
    assert found
    source.write_text(f"{start}{code}\n{before}{rest}")
    return start.count("\n") + 1


def test_the_sanitizer_adds_its_findings_and_hides_no_failure(on_the_card):
    endings = {
        "pass": ("passed", ""),
        "skip": ("skipped", ""),
        "fail early": ("failed", "exited with status 1"),
        "fail late": ("failed", "exited with status 3"),
        "crash early": ("failed", "was killed by SIGABRT"),
        "crash late": ("failed", "was killed by SIGABRT"),
        "overrun": ("failed", "memcheck: Invalid __global__ write of size 4 bytes"),
    }
    target(on_the_card, sources=["main.cu"], test=[{"args": [what]} for what in endings])
    found = processes(on_the_card.json("test", "--sanitize", expect=1))
    assert [(each["status"], each["reason"]) for each in found] == list(endings.values())


def test_a_program_that_fails_under_nsight_compute_fails(on_the_card):
    script(on_the_card, "test.sh", "true")
    bench = {"args": ["fail late"], "rows": "(?P<time>.+)", "unit": "us"}
    target(on_the_card, sources=["main.cu"], test=["test.sh"], bench=[bench])
    assert "exited with status 3" in on_the_card.run("profile", "k", expect=1).output


def test_a_fault_in_a_kernel_names_its_line(project, saxpy):
    line = plant(saxpy, "  if (i < n) out[i]", "  out[i + (size_t{1} << 40)] = 0;")
    (process,) = processes(project.json("test", expect=1))
    assert process["crashed_at"] == f"kernels/saxpy/saxpy.cu:{line}"


def test_the_debugger_stops_inside_a_kernel_and_shows_one_threads_values(project, saxpy):
    line = plant(saxpy, "    if (first + 4 <= n)", "    if (n == 7) out[first] = 0;")
    with Keyboard(project, "debug", "saxpy/test") as keys:
        keys.expect(r"\(cuda-gdb\) ")
        keys.type(f"set style enabled off\rset pagination off\rbreak saxpy.cu:{line}\rrun\r")
        keys.expect(r"(?s)hit Breakpoint 1.*n == 7.*\(cuda-gdb\) ")
        keys.type("cuda thread 3\rprint first\r")
        assert keys.expect(r"\$1 = (\d+)\s")[1] == "12"
        keys.type("set confirm off\rquit\r")
        assert keys.wait() == 0


def test_a_search_outlives_points_that_hang_fault_or_are_wrong(project, saxpy):
    faults = """
        while (kThreads == 32 && *(volatile float*)x == *(volatile float*)x) {}
        if (kThreads == 64) out[size_t{1} << 40] = 0;
        if (kThreads == 128 && blockIdx.x % 2) return;
    """
    plant(saxpy, "  for (int v = 0;", faults)
    found = project.json("tune", "saxpy", "--param", "THREADS=32,64,128,512,2048")
    ends = {point["values"]["THREADS"]: point["status"] for point in found["tuning"]["points"]}
    assert ends == {32: "hung", 64: "failed", 128: "failed", 512: "best", 2048: "unbuilt"}

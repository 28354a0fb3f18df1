"""`tune`, on benches whose times are scripted, and on a real C++ kernel under the real harness."""

import csv
import io
import json
import os

import pytest

from gpubench.config import tuned
from tests.rig import tools
from tests.rig.benches import Gate, harnessed, report, script, target

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("nvcc")]

A = "${GPUBENCH_PARAM_A:-0}"


def timed(case, variant, microseconds, baseline="false"):
    """As `result`, with a time that the shell works out."""
    line = (
        f'{{"event": "result", "case": "{case}", "variant": "{variant}", "status": "passed",'
        f' "baseline": {baseline}, "on": "gpu", "samples_us": [%s]}}\\n'
    )
    return f"printf '{line}' $(({microseconds})) >/dev/fd/$GPUBENCH_FD"


def statuses(document):
    return {row["values"]["A"]: row["status"] for row in document["tuning"]["points"]}


def test_each_way_to_fail_is_a_row_and_no_wrong_point_wins(ssh_project):
    """The higher A, the faster; but 1 is best at one case, and those from 10 on are broken."""
    project = ssh_project
    skipped = {"event": "result", "case": "n=1", "variant": "", "status": "skipped"}
    script(project, "test.sh", f"[ {A} != 15 ] || exit 77", f"[ {A} != 13 ]")
    harnessed(
        project,
        f"case {A} in",
        "  10) kill -SEGV $$ ;;",
        f"  11) {report(skipped | {'reason': 'needs 9 GiB'})}; exit 77 ;;",
        "  12) sleep 1000 ;;",
        "  14) [ $GPUBENCH_PROCESS != 2 ] || { echo KeyError: 14; exit 1; } ;;",
        "esac",
        f'[ "$GPUBENCH_VARIANTS" ] || {timed("n=1", "naive", "1", "true")}',
        timed("n=1", "fast", f"{A} == 1 ? 300 : 1000 - 60 * {A}"),
        timed("n=2", "fast", f"{A} == 1 ? 9000 : 2000 - 120 * {A}"),
        test=["test.sh"],
        tune={"A": [1, 4, 10, 11, 12, 13, 14, 15]},
    )
    found = project.json("tune", "k", "--processes", "3")
    assert (found["best"], found["verdict"], found["saved"]) == ({"A": 4}, "faster", None)
    out = {10: "failed", 11: "unfit", 12: "hung", 13: "failed", 14: "failed", 15: "unfit"}
    assert statuses(found) == {4: "best", 1: "finalist", **out}
    assert found["tuning"]["points"][0]["ratio"] == pytest.approx(0.76)
    cases = [(row["case"], row["values"], row["ratio"]) for row in found["tuning"]["cases"]]
    assert cases == [("n=1", {"A": 1}, 0.3), ("n=2", {"A": 4}, 0.76)]
    assert not project.processes()

    project.write("hosts.yaml", "hosts: [")
    assert project.json("show")["tuning"] == found["tuning"]
    shown = project.run("show").stdout
    for reason in ("SIGSEGV", "needs 9 GiB", "no progress for", "test k/test", "best: -D A=4"):
        assert reason in shown
    assert "exited with status 1; it last printed: KeyError: 14" in shown
    rows = list(csv.DictReader(io.StringIO(project.run("show", "--format", "csv").stdout)))
    assert [row["status"] for row in rows if row["values"] == "A=12"] == ["hung"]
    page = (project.root / project.json("report")["path"]).read_text()
    assert page.count("<svg") == 3
    assert "needs 9 GiB" in page


def test_a_point_that_was_only_lucky_is_not_called_faster_nor_saved(project):
    seen = project.folder / "seen"
    harnessed(
        project,
        f"[ {A} = 0 ] && us=100 || {{ [ -e {seen} ] && us=110 || us=50; touch {seen}; }}",
        timed("n=1", "fast", "us"),
    )
    found = project.json("tune", "k", "--param", "A=1", "--save", "--processes", "2")
    assert (found["verdict"], found["not_saved"]) == ("slower", "today's values were faster")
    assert "no point beats today's values; closest: -D A=1" in project.run("show").stdout
    harnessed(project, timed("n=1", "fast", f"100 - 5 * {A} + 30 * GPUBENCH_PROCESS"))
    found = project.json("tune", "k", "--param", "A=1", "--save", "--processes", "2")
    assert (found["best"], found["verdict"]) == ({"A": 1}, "unsure")
    assert not (project.root / tuned.FILE).exists()


def test_a_bench_that_prints_only_rates_is_won_by_the_highest(project):
    script(project, "bench.sh", *(f"echo {n}: $(({n} * (100 + 100 * {A}))) GB/s" for n in (1, 4)))
    rows = {"rows": r"(?P<case_n>\d+): (?P<rate>\d+)", "unit": "GB/s", "checks_itself": True}
    target(project, bench=[{"program": "bench.sh", **rows}])
    words = ("tune", "k", "--processes", "2", "--param")
    assert "A=3: 800.0 GB/s" in project.run(*words, "A=1,3").stderr
    found = project.json(*words, "A=1,3,2", "--resume")
    assert (found["best"], found["verdict"]) == ({"A": 3}, "faster")
    points = found["tuning"]["points"]
    assert [row["rate"] for row in points] == pytest.approx([800, 600, 400])
    assert (points[0]["time_us"], points[0]["ratio"]) == (None, pytest.approx(0.25))
    assert [row["today_rate"] for row in found["tuning"]["cases"]] == pytest.approx([100, 400])
    assert "GB/s</text>" in (project.root / project.json("report")["path"]).read_text()


def test_a_bench_of_another_tool_is_ranked_by_its_file(project):
    row = {"name": "copy/8", "time_unit": "us"}
    wrong = {"real_time": 1, "error_occurred": True, "error_message": "mismatch"}
    for a, keys in enumerate([{"real_time": 40}, {"real_time": 20}, {"real_time": 10}, wrong]):
        project.write(f"{a}.json", json.dumps({"benchmarks": [row | keys]}))
    project.write("4.json", "{")
    script(project, "bench.sh", f'cp {A}.json "${{1#*=}}"')
    entry = {"program": "bench.sh", "format": "google-benchmark", "checks_itself": True}
    target(project, bench=[entry])
    found = project.json("tune", "k", "--param", "A=1,2,3,4", "--processes", "2")
    assert statuses(found) == {2: "best", 1: "timed", 3: "failed", 4: "failed"}
    assert found["tuning"]["points"][0]["ratio"] == pytest.approx(0.25)
    assert "copy/8: mismatch" in [row["reason"] for row in found["tuning"]["points"]]


def test_a_stopped_search_keeps_its_points_and_is_resumed_and_saved(project):
    gate, log = Gate(project), project.folder / "log"
    project.smi.add(name="Card")
    harnessed(
        project,
        f"echo {A} >>{log}; if [ $(wc -l <{log}) = 4 ]; then {gate.line}; fi",
        timed("n=1", "fast", f"1000 - 200 * {A}"),
        tune={"A": [1, 2, 3, 4], "B": [1, 2]},
    )
    words = ("tune", "k", "-D", "B=7", "--timeout", "10m", "--processes", "2")
    project.run(*words, "--detach")
    gate.wait()
    stopped = project.run("tune", "k", "--stop", "--save").stdout
    assert "none has won" in stopped
    assert "not saved" in stopped
    before = statuses(project.json("show"))
    assert list(before.values()) == ["timed"] * 2

    assert "3 of 4 points tried; about" in project.run(*words, "--resume").stderr
    after = project.json("tune", "k", "--attach", "--save")
    assert statuses(after) == {4: "best", 3: "timed", 2: "timed", 1: "timed"}
    assert {log.read_text().split().count(str(a)) for a in before if a != 4} == {1}

    assert after["saved"] == tuned.FILE
    said = project.run("build").stderr
    assert "k has B=7 A=4, tuned for Card in kernels/tuned.yaml" in said
    assert "after an edit" in project.run(*words, "--resume", expect=2).stderr


def test_a_search_of_one_bench_is_attached_by_its_name_and_resumed_by_no_other(project):
    harnessed(project, timed("n=1", "fast", f"1000 - 200 * {A}"))
    target(project, bench=[{"name": name, "program": "bench.sh"} for name in ("one", "other")])
    words = ("--param", "A=1", "--repeats", "2")
    assert (
        "`gpubench tune k/one --attach`" in project.run("tune", "k/one", *words, "--detach").stdout
    )
    assert project.json("tune", "k/one", "--attach")["best"] == {"A": 1}
    assert "no stored search" in project.run("tune", "k/other", *words, "--resume", expect=2).stderr


def test_a_winner_that_is_saved_after_an_edit_comes_with_a_warning(project):
    harnessed(project, timed("n=1", "fast", f"1000 - 200 * {A}"))
    at_once = project.run("tune", "k", "--param", "A=1", "--processes", "2", "--save")
    assert f"saved in {tuned.FILE}" in at_once.stdout
    assert "has changed" not in at_once.stderr

    project.run("tune", "k", "--param", "A=2", "--processes", "2", "--detach")
    harnessed(project, timed("n=1", "fast", f"1000 + 200 * {A}"))
    later = project.run("tune", "k", "--attach", "--save")
    assert f"saved in {tuned.FILE}" in later.stdout
    assert "the project has changed since this search began" in later.stderr


def test_beside_a_service_points_are_paced_and_a_long_rest_is_no_hang(project):
    project.smi.add()
    project.smi.tenant(0, 1)
    rest = report({"event": "pulse", "quiet_ms": 6000})
    harnessed(
        project,
        '[ "$GPUBENCH_DUTY $GPUBENCH_PULSE" = "0.05 1" ] || exit 1',
        f"if [ {A} = 1 ]; then {rest}; sleep 6; fi",
        timed("n=1", "fast", f"100 - 40 * {A}"),
    )
    found = project.json("tune", "k", "--param", "A=1,2", "--processes", "2")
    assert statuses(found) == {2: "best", 1: "timed"}


def test_an_own_build_is_made_for_each_point_and_a_plain_bench_needs_its_test(project):
    project.write(
        "main.cpp",
        r"""
        #include <stdio.h>
        #ifndef A
        #define A 0
        #endif
        static_assert(A != 2, "two is too many");
        int main(int count, char**) { return count > 1 ? A == 3 : !printf("took %d\n", 9 - A); }
        """,
    )
    project.write("Makefile", "main: main.cpp\n\t$(NVCC) --cudart=none main.cpp -o main\n")
    bench = {"program": "./main", "rows": r"took (?P<time>\S+)", "unit": "ms"}
    target(project, make="make", test=[{"program": "./main", "args": ["test"]}], bench=[bench])
    found = project.json("tune", "k", "--param", "A=1,2,3", "--processes", "2")
    rows = {row["values"]["A"]: row for row in found["tuning"]["points"]}
    assert (rows[1]["status"], rows[1]["ratio"]) == ("best", pytest.approx(8 / 9))
    assert "two is too many" in rows[2]["reason"]
    assert (rows[3]["status"], rows[3]["time_us"]) == ("failed", None)
    assert "took 9" in project.run("bench").stderr

    project.smi.add()
    project.smi.tenant(0, 1)
    refused = project.run("tune", "k", "--param", "A=1", "--patience", "1ms", expect=4)
    assert "cannot be paced" in refused.stderr


KERNEL = """
    #ifndef PASSES
    #define PASSES 64
    #endif
    static_assert(PASSES != 3, "three will not do");
    extern "C" void twice(const float* x, volatile float* y, int n) {
      for (int pass = 0; pass < PASSES || PASSES == 5; pass = PASSES == 5 ? 0 : pass + 1)
        for (int i = 0; i < n; ++i) y[i] = 2 * x[i];
    }
"""
PYTHON_BENCH = """
    import array, ctypes, random, sys
    from gpubench import harness

    def twice(x, out):
        pointers = [ctypes.byref(ctypes.c_float.from_buffer(each)) for each in (x, out)]
        for _ in range(harness.param("CALLS", 1)):
            harness.kernels().twice(*pointers, len(x))

    def body(case):
        case.generate(lambda seed: {"x": array.array("f", (random.random() for _ in range(9999)))})
        case.reference(lambda x: array.array("f", (2 * each for each in x)))
        case.cpu("twice", twice)

    bench = harness.Bench()
    bench.add({}, body)
    sys.exit(bench.run())
"""


def test_a_real_kernel_is_tuned_through_a_python_bench(project):
    """No pass is fastest and wrong, three do not compile, and five never end."""
    project.write("kernels/k/twice.cpp", KERNEL)
    project.write("kernels/k/other.cpp", "int other() { return __LINE__; }\n")
    project.write("kernels/k/bench.py", PYTHON_BENCH)
    found = project.json("tune", "k", "--param", "PASSES=0,3,5,8,512", "--processes", "2")
    rows = {row["values"]["PASSES"]: row["status"] for row in found["tuning"]["points"]}
    assert found["best"] == {"PASSES": 8}
    assert [rows[passes] for passes in (0, 3, 5)] == ["failed", "unbuilt", "hung"]

    cache = project.dir / ".gpubench/cache"
    records = [path.read_text() for path in cache.glob("*/*/made.json")]
    assert sum('"source": "kernels/k/other.cpp' in text for text in records) == 1
    found = project.json("tune", "k", "--param", "PASSES=8", "--param", "CALLS=1,99")
    assert found["best"] == {"PASSES": 8, "CALLS": 1}


def test_a_budget_ends_a_compile_that_would_never_end(project):
    os.mkfifo(pipe := project.folder / "pipe")
    stuck = f'#if A == 2\n#include "{pipe}"\n#endif\n'
    project.write("main.cpp", f'#include <stdio.h>\n{stuck}int main() {{ puts("1"); }}\n')
    bench = {"rows": r"(?P<time>\d+)", "unit": "ms"}
    target(project, sources=["main.cpp"], test=[{}], bench=[bench])
    found = project.json("tune", "k", "--param", "A=1,2", "--budget", "1s", "--jobs", "2")
    assert statuses(found) == {1: "best"}
    assert not project.processes()


@pytest.mark.parametrize("own", [False, True])
def test_a_build_that_would_never_end_is_a_row(project, own):
    if own:
        script(project, "bench.sh", "echo 1")
        keys = {"make": f"[ {A} != 2 ] || sleep 1000"}
    else:
        stuck = 'case "$*" in *-DA=2*) sleep 1000 ;; esac'
        project.stub("nvcc", f'{stuck}; exec {tools.need("nvcc")} "$@"')
        project.write("main.c", '#include <stdio.h>\nint main() { puts("1"); }\n#if A\n#endif\n')
        keys = {"sources": ["main.c"]}
    bench = {"rows": r"(?P<time>\d+)", "unit": "ms", "checks_itself": True}
    target(project, bench=[bench | ({"program": "bench.sh"} if own else {})], **keys)
    # Whether today's values are built in time makes no difference.
    found = project.json("tune", "k", "--param", "A=2", "--compile-timeout", "1s", expect=1)
    (row,) = found["tuning"]["points"]
    assert (row["status"], "within 1 s" in row["reason"]) == ("unbuilt", True)
    assert not project.processes()


def test_a_cmake_project_is_tuned_by_its_own_cache_variable(project):
    tools.need("cmake")
    project.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.18)
        project(k C)
        set(A 0 CACHE STRING "")
        add_executable(main main.c)
        target_compile_definitions(main PRIVATE TIME=9-${A})
        """,
    )
    project.write("main.c", '#include <stdio.h>\nint main() { printf("%d\\n", TIME); }\n')
    bench = {"program": "main", "rows": r"(?P<time>\d+)", "unit": "ms"}
    target(project, cmake={"source": "."}, test=["main"], bench=[bench])
    found = project.json("tune", "k", "--param", "A=1,6", "--processes", "2")
    times = [row["time_us"] for row in (found["tuning"]["today"], *found["tuning"]["points"])]
    assert times == pytest.approx([9000, 3000, 8000])


def test_a_parameter_that_can_have_no_effect_is_named(project):
    project.write("main.cpp", "#define A 1\nint main() { return A - 1; }\n")
    bench = {"rows": r"(?P<time>\d+)", "unit": "ms"}
    target(project, sources=["main.cpp"], test=[{}], bench=[bench])
    assert "no source of k uses B" in project.run("tune", "k", "--param", "B=1", expect=2).stderr
    assert "within #ifndef A" in project.run("tune", "k", "--param", "A=2", expect=1).stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((), "has no parameters"),
        (("--param", "A=1", "-D", "A=2"), "both -D and --param"),
        ([f"--param={name}=1,2,3,4,5" for name in "ABCDE"], "3,125 points are too many"),
        (("--param", "A=1", "--save", "--detach"), "--attach --save"),
        (("--attach", "--budget", "1m"), "--budget does not go with --attach"),
        (("--stop",), "has no search of k"),
    ],
)
def test_a_search_that_cannot_work_is_refused(project, words, said):
    harnessed(project)
    assert said in project.run("tune", "k", *words, expect=2).stderr

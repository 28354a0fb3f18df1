"""`test` and `bench` through the command line, with scripts for programs."""

import json

import pytest

from tests.rig.benches import (
    START,
    Gate,
    harnessed,
    plain,
    processes,
    read_until,
    report,
    result,
    rows,
    script,
    target,
)
from tests.rig.executables import write_library

pytestmark = pytest.mark.usefixtures("nvcc")


def test_output_arrives_while_the_program_runs(any_project):
    gate = Gate(any_project)
    script(any_project, "test.sh", "echo first", gate.line, "echo second")
    target(any_project, test=["test.sh"])
    job = any_project.start("test")
    assert "second" not in read_until(job, "  first")
    gate.open()
    assert "second" in any_project.finish(job).stderr


def test_a_program_that_outlasts_its_limit_is_ended_and_fails(project):
    script(project, "test.sh", "sleep 600")
    target(project, test=[{"program": "test.sh", "timeout": "0.3s"}])
    assert "ran past its time limit of 0.3 s" in project.run("test", expect=1).stdout
    assert "time limit of 0.1 s" in project.run("test", "--timeout", "100ms", expect=1).stdout
    assert not [line for line in project.processes().values() if "sleep" in line]


def test_a_failed_test_keeps_the_bench_from_running(project):
    script(project, "test.sh", "exit 3")
    harnessed(project, test=["test.sh"])
    done = project.run("bench", expect=1)
    assert "test k/test failed: exited with status 3" in done.stderr
    assert "a test of its target failed" in done.stdout
    assert "device=" not in done.stderr


def test_the_json_of_a_failure_has_the_end_of_its_output(project):
    script(project, "test.sh", "seq 100000", "echo expected 3, got 4", "exit $1")
    target(project, test=[{"program": "test.sh", "args": [status]} for status in "01"])
    passed, failed = (each["output_tail"] for each in processes(project.json("test", expect=1)))
    assert passed == ""
    assert failed.endswith("99999\n100000\nexpected 3, got 4\n")
    assert len(failed) == 4000


def test_a_skip_is_no_pass_and_vouches_for_no_bench(project):
    plain(project)
    script(project, "test.sh", "echo needs sm_100", "exit 77")
    done = project.run("test")
    assert "needs sm_100" in done.stdout
    assert "tests: 0 passed, 0 failed, 1 skipped" in done.stdout
    assert project.json("show")["run"]["status"] == "skipped"
    assert "no test of its target has passed" in project.run("bench", expect=1).stdout


def test_fail_catches_a_program_that_exits_0_and_each_runs_it_for_every_file(project):
    script(project, "test.sh", 'cat "$2"')
    project.write("refs/good one.txt", "ok\n")
    project.write("refs/wrong.txt", "50%\r\x1b[31mFAILED\x1b[0m at 3\n")
    entry = {"program": "test.sh", "args": ["-v"], "each": "refs/*.txt", "fail": "^FAILED"}
    target(project, test=[entry])
    found = processes(project.json("test", expect=1))
    assert [(p["name"], p["status"], p["reason"]) for p in found] == [
        ("k/test refs/good one.txt", "passed", ""),
        ("k/test refs/wrong.txt", "failed", "its output matches `fail`: FAILED at 3"),
    ]
    target(project, test=[entry | {"each": "refs/*.bin"}])
    assert "no file matches `each: refs/*.bin`" in project.run("test", expect=1).stderr


@pytest.fixture
def table_program(project):
    plain(project)
    script(project, "bench.sh", "printf '%s\\n' 'tile[2] old 4' 'tile[2] new 1' 'big old 9'")
    pattern = r"(?P<case>\S+) (?P<variant>\w+) (?P<time>\S+)"
    target(
        project, test=["test.sh"], bench=[{"program": "bench.sh", "rows": pattern, "unit": "ms"}]
    )


def test_rows_become_figures_with_the_first_variant_as_baseline(project, table_program):
    found = [(r["case"], r["median_us"], r["speedup"]) for r in rows(project.json("bench"))]
    assert found == [("tile[2]", 4000, 1), ("tile[2]", 1000, 4), ("big", 9000, 1)]


def test_filters_select_rows_and_one_that_selects_nothing_is_an_error(project, table_program):
    chosen = rows(project.json("bench", "--case", "tile[2]", "--variant", "n*"))
    assert [(row["case"], row["variant"]) for row in chosen] == [("tile[2]", "new")]
    assert "matches tiny" in project.run("bench", "--case", "tiny", expect=2).stderr


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("echo took nan", "`rows` found no positive time in: took nan"),
        ("echo nothing; exit", "no line of its output matches `rows`"),
        ("echo took 1; kill -SEGV $$", "was killed by SIGSEGV"),
    ],
)
def test_a_bench_that_misbehaves_gets_no_figure(project, line, reason):
    plain(project, line)
    done = project.json("bench", expect=1)
    assert not rows(done)
    assert reason in processes(done)[-1]["reason"]


@pytest.mark.parametrize(
    "line",
    [
        *(result(samples=[sample]) for sample in (float("nan"), -1, "fast", 1e-300, 10**400)),
        *(result(bytes=-5), result(flops=1e308), result(error=7.5).replace("7.5", "1e999")),
    ],
    ids=range(8),
)
def test_a_report_with_a_number_that_cannot_be_fails_the_run(project, line):
    harnessed(project, line)
    done = project.run("bench", expect=1)
    assert "damaged report" in done.output
    assert not rows(project.json("show"))


def test_the_table_has_time_spread_speed_up_and_rates_over_five_processes(project):
    project.smi.add()
    work = {"bytes": 1e7, "flops": 5e8}
    naive = result(variant="naive", samples=[40], baseline=True, **work)
    huge = result("n=2", "naive", [], status="skipped", reason="too large")
    harnessed(project, naive, result(samples=[9.8, 10, 10.2], **work), huge)
    lines = [line.split() for line in project.run("bench").stdout.splitlines()]
    assert ["n=1", "naive", "40.0", "±0.0%", "baseline", "250", "12%", "12.5"] in lines
    assert ["fast", "10.0", "±2.0%", "4.00×", "1,000", "50%", "50.0"] in lines
    assert ["n=2", "naive", "skipped", "[1]"] in lines
    assert rows(project.json("show"))[1]["processes"] == 5


def test_a_figure_has_the_checks_that_all_its_processes_passed_and_a_seed_reaches_them(project):
    first, second = (result(checks=codes) for codes in (["guards", "elementwise"], ["guards"]))
    choice = f"if [ $GPUBENCH_PROCESS = 0 ]; then {first}; else {second}; fi"
    harnessed(project, "echo seed=$GPUBENCH_SEED.", choice)
    assert "seed=7." in project.run("bench", "--processes", "2", "--seed", "7").stderr
    assert "checks passed by fast: guards\n" in project.run("show").stdout


def test_a_check_that_fails_in_one_process_of_several_takes_the_figure_away(project):
    wrong = result(status="failed", reason="the error is 3")
    harnessed(project, f"if [ $GPUBENCH_PROCESS = 1 ]; then {wrong}; else {result()}; fi")
    (row,) = rows(project.json("bench", "--processes", "3", expect=1))
    assert (row["status"], row["median_us"]) == ("failed", None)


def test_output_that_matches_fail_in_one_process_of_several_takes_the_figure_away(project):
    plain(project, "[ $GPUBENCH_PROCESS = 2 ] && echo MISMATCH")
    bench = {"program": "bench.sh", "rows": r"took (?P<time>\S+)", "unit": "ms", "fail": "MISMATCH"}
    target(project, test=["test.sh"], bench=[bench])
    (row,) = rows(project.json("bench", "--processes", "3", expect=1))
    assert (row["status"], row["median_us"]) == ("failed", None)


def test_a_crash_in_a_later_process_marks_the_figures_of_the_earlier_ones(project):
    harnessed(project, "[ $GPUBENCH_PROCESS = 1 ] && kill -SEGV $$", result())
    (row,) = rows(project.json("bench", "--processes", "2", expect=1))
    assert row["warnings"] == ["k/bench did not end well: was killed by SIGSEGV"]


def test_a_bench_that_starts_and_reports_no_result_does_not_pass(project):
    harnessed(project, "true")
    assert "it reported no times" in project.run("bench", expect=1).stderr


def test_a_bench_that_exits_0_between_its_cases_does_not_pass(project):
    start = report(START | {"cases": 2, "progress": True})
    harnessed(project, start, result(), report({"event": "progress", "done": 1, "cases": 2}))
    assert "before it had finished its cases" in project.run("bench", expect=1).stderr


def test_a_filter_narrows_the_bench_and_not_the_test_that_vouches_for_it(project):
    script(project, "test.sh", 'echo "test <$GPUBENCH_CASES>"')
    harnessed(project, 'echo "bench <$GPUBENCH_CASES>"', result(), test=["test.sh"])
    said = project.run("bench", "--case", "n=1").stderr
    assert "test <>" in said
    assert "bench <n=1>" in said


def test_a_test_runs_again_when_a_shared_library_on_the_host_may_have_changed(project):
    def install(status):
        write_library(library, f"int check() {{ return {status}; }}")

    library = project.folder / "libcheck.so"
    project.write("main.c", "int check(); int main() { return check(); }")
    harnessed(project, sources=["main.c"], flags=[], libs=[str(library)], test=[{"name": "test"}])
    install(0)
    project.run("bench")
    install(1)
    assert "test k/test failed" in project.run("bench", expect=1).stderr


def test_a_missing_gpu_is_an_error_unless_the_host_waives_it(project):
    harnessed(project)
    assert "this host has no GPU" in project.run("bench").stderr
    project.hosts(require_gpu=None)
    assert "no GPU was found" in project.run("bench", expect=3).stderr


def test_code_for_another_architecture_is_refused_before_it_is_built(project):
    project.smi.add()
    harnessed(project)
    assert "pass --arch sm_120" in project.run("bench", "--arch", "sm_90", expect=2).stderr


def delivering(project, format, document):
    plain(project)
    project.write("made.json", document if isinstance(document, str) else json.dumps(document))
    flag = {"nvbench": '[ $1 = --json ] && cp made.json "$2"'}
    script(project, "bench.sh", flag.get(format, 'cp made.json "${1#--benchmark_out=}"'))
    target(project, test=["test.sh"], bench=[{"program": "bench.sh", "format": format}])


def test_a_target_can_deliver_google_benchmarks_json(project):
    cases = [{"name": f"sort/{n}", "real_time": n, "time_unit": "ms"} for n in (2, 8)]
    delivering(project, "google-benchmark", {"benchmarks": cases})
    (row,) = rows(project.json("bench", "--processes", "2", "--case", "*/8"))
    assert (row["case"], row["median_us"], row["processes"]) == ("sort/8", 8000, 2)
    compared = project.json("compare", "made.json", "last")["rows"]
    assert [(row["case"], row["ratio"]) for row in compared] == [("sort/8", 1), ("sort/2", None)]


def test_a_target_can_deliver_nvbenchs_json(project):
    mean = {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "2e-5"}]}
    state = {"name": "Device=0 N=8", "summaries": [mean]}
    delivering(project, "nvbench", {"benchmarks": [{"name": "copy", "states": [state]}]})
    (row,) = rows(project.json("bench"))
    assert (row["case"], row["median_us"]) == ("copy N=8", pytest.approx(20))


@pytest.mark.parametrize(
    ("document", "complaint"),
    [
        ('{"benchmarks": [', "not valid JSON"),
        ({"benchmarks": [{"name": "a", "error_occurred": True, "error_message": "x"}]}, "a: x"),
    ],
)
def test_a_delivery_that_is_cut_short_or_reports_an_error_fails(project, document, complaint):
    delivering(project, "google-benchmark", document)
    assert complaint in project.json("bench", expect=1)["error"]["what"]

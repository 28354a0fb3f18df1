"""`compare`, on stored runs and on other tools' files."""

import json
import signal

import pytest

from gpubench.contract.errors import Failed
from gpubench.results.comparison import (
    ComparisonInput,
    Measure,
    compare,
    regression,
    with_near_misses,
)
from gpubench.results.statistics import estimate
from tests.rig.benches import Gate, harnessed, result, script, target
from tests.rig.tools import CHECKOUT

SAMPLES = CHECKOUT.parent / "shared/data/results"


def side(*times, **keys):
    figure = estimate([[time] for time in times]) if times else None
    return ComparisonInput("", (Measure("k", "n=1", "fast", figure, **keys),), {})


@pytest.mark.parametrize(
    ("times", "verdict", "fails"),
    [
        ((100.1, 100, 99.9, 100, 100), "same", False),
        ((90.1, 90, 89.9, 90, 90), "faster", False),
        ((102.1, 102, 101.9, 102, 102), "slower", False),
        ((105.1, 105, 104.9, 105, 105), "slower", True),
        ((90, 120, 105, 95, 115), "unsure", False),
    ],
)
def test_only_a_sure_slowdown_above_the_limit_is_a_regression(times, verdict, fails):
    compared = compare(side(100.1, 100, 99.9, 100, 100), side(*times))
    assert compared.rows[0].verdict == verdict
    assert bool(regression(compared, 0.03)) == fails
    assert regression(compared, None) is None
    warned = ("k n=1 fast reads +5.0%, but is not surely slower; try more --repeats",)
    assert with_near_misses(compared, 0.03).warnings == (warned if verdict == "unsure" else ())


def test_a_check_that_fails_in_b_and_a_comparison_without_spread_do_not_pass_the_gate():
    broken = compare(side(1, 1), side(absence="failed: NaN", failed=True))
    assert broken.rows[0].notes == ("B: failed: NaN",)
    assert regression(broken, 0.03).what == "a check or program failed in B"
    assert "no figure could be judged" in regression(compare(side(1), side(9)), 0.03).what


def test_a_corrected_figure_against_a_plain_one_is_judged_only_if_it_wins():
    plain, high, low = side(90, 90), side(114, 114, reads_high=True), side(50, 50, reads_high=True)
    pairs = [(plain, high), (high, plain), (plain, low), (low, plain), (high, high)]
    verdicts = [compare(*pair).rows[0].verdict for pair in pairs]
    assert verdicts == [None, None, "faster", "slower", "same"]


@pytest.mark.usefixtures("nvcc")
def test_two_runs_are_paired_by_case_and_what_differs_between_them_is_named(project):
    project.smi.add()
    bound = result("n=3", warnings=["only an upper bound: the work outlasts a turn"])
    harnessed(project, result("n=1"), result("n=2"), bound)
    folder = project.json("bench", "--processes", "2")["folder"]
    project.smi.set(driver="590.1")
    project.smi.update(0, name="NVIDIA RTX 5090")
    harnessed(project, result("n=3", samples=[5]), result("n=1", samples=[20]))
    target(project, bench=["bench.sh"], flags=["-G"])
    project.run("bench", "--processes", "2")

    compared = project.json("compare", folder, "last")
    assert [(row["case"], row["ratio"], row["verdict"]) for row in compared["rows"]] == [
        ("n=3", 0.5, None),
        ("n=1", 2, "slower"),
        ("n=2", None, None),
    ]
    shown = project.run("compare", "last~1", "last", "--fail-slower", "3%", expect=1).stdout
    assert "differ in driver: 580.82.07 against 590.1" in shown
    assert "Server Edition against NVIDIA RTX 5090" in shown
    assert "differ in the flags of k: -O3 -std=c++17 against -O3 -std=c++17 -G" in shown
    assert "only in A" in shown
    assert "name two runs" in project.run("compare", "last", expect=2).stderr


@pytest.mark.usefixtures("nvcc")
def test_a_bench_that_crashed_half_way_does_not_pass_the_gate_on_its_first_half(project):
    harnessed(project, result("n=1"), result("n=2"))
    project.run("bench")
    harnessed(project, result("n=1"), "kill -SEGV $$")
    project.run("bench", expect=1)
    done = project.run("compare", "last~1", "last", "--fail-slower", "3%", expect=1)
    assert "B: failed: was killed by SIGSEGV" in done.stdout


@pytest.mark.usefixtures("nvcc")
def test_an_interrupted_run_is_named_and_does_not_pass_the_gate_on_either_side(project):
    gate = Gate(project)
    harnessed(project, result("n=1"), result("n=2"))
    project.run("bench")
    harnessed(project, result("n=1"), gate.line)
    process = project.start("bench")
    gate.wait()
    process.send_signal(signal.SIGINT)
    project.finish(process, expect=130)
    for pair in (("last~1", "last"), ("last", "last~1")):
        done = project.run("compare", *pair, "--fail-slower", "3%", expect=1)
        assert "ended as interrupted" in done.stdout
        assert "a run did not end well" in done.stderr


def test_a_failure_in_a_that_b_mends_passes_the_gate():
    mended = side(1, 1)._replace(problem=Failed("test other failed").problem)
    assert regression(compare(mended, side(1, 1)), 0.03) is None


@pytest.mark.usefixtures("nvcc")
def test_a_warning_about_a_whole_run_reaches_its_comparisons(project):
    script(project, "other.sh", "true")
    harnessed(project, "echo >>other.sh", result(), prepare="true")
    run = project.json("bench")["run"]["id"]
    (warning,) = project.json("compare", run, run)["warnings"]
    assert warning == f"in run {run}, other.sh changed in the mirror while the job ran there"


def test_a_record_without_a_host_has_no_times(project):
    record = {"format": 1, "id": "x", "kind": "bench", "command": [], "version": "1", "started": 1}
    project.write("run.json", json.dumps(record))
    assert "has no times" in project.run("compare", "run.json", "run.json", expect=2).stderr


def test_two_files_need_no_project_and_come_with_a_note_on_their_one_process(project):
    for name, times in (("a", (100, 101, 99)), ("b", (50, 51, 49)), ("other", (1,))):
        case = "x" if name == "other" else "sort"
        runs = [{"name": case, "real_time": time, "time_unit": "us"} for time in times]
        (project.folder / f"{name}.json").write_text(json.dumps({"benchmarks": runs}))

    def run(*names, expect=0):
        return project.run("compare", *names, cwd=project.folder, expect=expect).output

    shown = run("a.json", "b.json")
    assert "1 faster, 0 slower" in shown
    assert "each Google Benchmark file comes from one process" in shown
    assert "no case and variant in common" in run("a.json", "other.json", expect=2)
    assert "cannot read the file" in run("a.json", "gone.json", expect=2)


@pytest.mark.skipif(not SAMPLES.exists(), reason="nvbench's sample files are not here")
def test_nvbenchs_own_pair_of_files_compares(project):
    compared = project.json("compare", SAMPLES / "nvbench_ref.json", SAMPLES / "nvbench_cmp.json")
    assert [row["verdict"] for row in compared["rows"]] == ["same", "unsure", None]
    assert compared["rows"][2]["notes"] == ["skipped: Not a conversion: InputType == OutputType."]

"""Both faces behave alike on benches and tests as release 0.1.0 wrote them. None needs a GPU."""

import functools
import sys

import pytest

from tests.rig import tools

SHAPES = ["batch=1 S=1024", "batch=1 S=10240", "batch=16 S=1024", "batch=16 S=10240"]


@pytest.fixture(scope="module", params=["C++", "Python"])
def run(request, toolchain):
    if request.param == "Python":
        return functools.partial(toolchain.script, "cpu_bench")
    return functools.partial(toolchain.run, toolchain.program("cpu_bench"))


@pytest.fixture(scope="module")
def checks(run):
    return run(cases="what=checks")


def test_without_a_gpu_the_cpu_is_timed_and_the_gpu_is_skipped(run):
    outcome = run(cases=SHAPES[0])
    start, right, kernel, naive, progress = outcome.events
    assert outcome.status == 0
    announced = {"cases": 1, "progress": True, "estimate_s": None, "device": None}
    assert start == {"event": "start", "format": 1, **announced}
    assert len(right.pop("samples_us")) >= 5
    assert right.pop("sampled_s")
    assert right == {
        "event": "result",
        "case": "batch=1 S=1024",
        "params": {"batch": 1, "S": 1024},
        "variant": "right",
        "baseline": True,
        "on": "cpu",
        "status": "passed",
        "reason": "",
        "error": 0,
        "tolerance": 0,
        "bytes": 8,
        "flops": 2,
        "method": "wall",
        "checks": ["every-launch"],
        "warnings": [],
        "caveats": [],
    }
    assert (kernel["status"], kernel["reason"], kernel["on"]) == ("skipped", "no GPU", "gpu")
    assert (naive["status"], naive["reason"]) == ("skipped", 'too "long"\n\\ größe')
    assert progress == {"event": "progress", "done": 1, "cases": 1, "remaining_s": 0}


@pytest.mark.parametrize(
    ("variant", "reason"),
    [
        ("unchecked", "has no check"),
        ("half done", "not all written"),
        ("zeros", "the error is 1, over the tolerance of 0.01"),
        ("infinite", "the error is inf"),
        ("short", "expected"),
        ("right once", "right at first, but after more launches"),
        ("throws", "out of luck"),
        ("twice", "the same names"),
        ("writes no integer", "the error is 2"),
    ],
)
def test_a_variant_that_is_not_shown_right_gets_no_figure(checks, variant, reason):
    result = checks.variants[variant]
    assert (checks.status, result["status"], result["samples_us"]) == (1, "failed", [])
    assert reason in result["reason"]


def test_the_error_is_relative_to_the_largest_expected_value(checks):
    assert checks.variants["close"]["status"] == "passed"
    assert checks.variants["close"]["error"] == pytest.approx(0.005, rel=1e-3)


def test_work_in_place_is_reset_before_every_launch(checks):
    assert checks.variants["in place"]["status"] == "passed"


def test_a_parameter_is_a_number_only_if_it_reads_back_the_same(checks):
    assert checks.results[0]["params"] == {"what": "checks", "scale": 0.5, "id": "010"}


def test_a_case_that_ends_early_is_reported_and_the_next_still_runs(run):
    outcome = run(cases="what=broken\nwhat=skipped")
    broken, skipped = outcome.results
    assert (outcome.status, broken["variant"], broken["status"]) == (1, "", "failed")
    assert "no input" in broken["reason"]
    assert (skipped["variant"], skipped["status"], skipped["reason"]) == (
        "",
        "skipped",
        "not today",
    )


@pytest.mark.parametrize(
    ("patterns", "selected"),
    [
        ("S=1024", [0, 2]),
        ("S=1024 batch=1", [0]),
        ("batch=1*240", [1, 3]),
        ("S=1024? batch=16\nbatch=1 S=1024", [0, 3]),
        ("1024", []),
    ],
)
def test_cases_are_selected_by_their_whole_name_or_by_words(run, patterns, selected):
    outcome = run(cases=patterns, variants="r*")
    assert [result["case"] for result in outcome.results] == [SHAPES[i] for i in selected]
    assert outcome.events[0]["cases"] == len(selected)


@pytest.mark.parametrize(
    ("variants", "reason"), [("kernel", "no GPU"), ("nope", "no case and variant is selected")]
)
def test_a_bench_that_timed_nothing_skips_and_says_why(run, variants, reason):
    outcome = run(cases=SHAPES[0], variants=variants)
    assert (outcome.status, outcome.last_line) == (77, f"nothing was timed: {reason}")


def test_run_by_hand_a_bench_prints_readable_lines(run):
    lines = run(cases=SHAPES[0], fd="").output.splitlines()
    assert lines[0] == "1 case, no GPU"
    assert lines[1].startswith("batch=1 S=1024  right  ")
    assert lines[2] == "  checks: every-launch"
    assert lines[3] == "batch=1 S=1024  kernel  skipped: no GPU"


@pytest.mark.parametrize("duty", ["5%", "0", "5", "nan"])
def test_a_duty_that_cannot_be_read_stops_the_program(run, duty):
    outcome = run(duty=duty)
    assert (outcome.status, outcome.events) == (2, [])
    assert f"GPUBENCH_DUTY is '{duty}'" in outcome.output


def test_a_gpu_that_was_named_and_does_not_work_is_a_failure_not_a_skip(run):
    outcome = run(gpu="GPU-00000000-0000-0000-0000-000000000000")
    assert outcome.status == 1
    assert "cannot use the GPU: GPU-00000000" in outcome.output


@pytest.mark.parametrize(
    ("which", "status", "last_line"),
    [
        ("cpu", 0, "1 passed, 0 failed, 0 skipped"),
        ("gpu", 77, "1 passed, 0 failed, 1 skipped: no GPU"),
        ("nan", 1, "1 passed, 1 failed, 1 skipped: no GPU"),
        ("none", 77, "0 passed, 0 failed, 0 skipped"),
    ],
)
def test_a_test_program_passes_only_if_every_test_ran_and_passed(run, which, status, last_line):
    outcome = run(which)
    assert (outcome.status, outcome.last_line) == (status, last_line)


def test_a_failed_test_is_reported_whatever_the_program_exits_with(run):
    (report,) = run("nan").events
    assert (report["event"], report["status"], report["case"]) == ("test", "failed", "is close")
    assert "the output" in report["reason"]


def test_the_python_face_runs_on_python_3_9(toolchain):
    outcome = toolchain.script("cpu_bench", python=tools.need("python3.9"), cases=SHAPES[0])
    assert outcome.variants["right"]["status"] == "passed"


def python(toolchain, code, **settings):
    return toolchain.run(sys.executable, "-c", f"from gpubench import harness\n{code}", **settings)


def test_ctrl_c_during_a_variant_ends_the_script(toolchain):
    outcome = python(
        toolchain,
        "import signal\n"
        "def body(case):\n"
        "    case.expect([1])\n"
        "    case.cpu('first', lambda: signal.raise_signal(signal.SIGINT))\n"
        "    case.cpu('second', lambda: [1])\n"
        "bench = harness.Bench(); bench.add({}, body); bench.run()",
    )
    assert (outcome.last_line, list(outcome.variants)) == ("KeyboardInterrupt", ["first"])


def test_a_script_that_needs_a_missing_module_skips(toolchain):
    outcome = python(toolchain, "harness.require('no_such_module')")
    assert outcome.status == 77
    assert "cannot import no_such_module" in outcome.last_line


def test_a_script_loads_the_projects_kernels(toolchain):
    code = "print(harness.kernels().gpubench_case_selected(b'any'))"
    assert python(toolchain, code, lib=toolchain.library).last_line == "1"
    assert "GPUBENCH_LIB is not set" in python(toolchain, code, lib="").last_line

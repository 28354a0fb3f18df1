"""Benches that give a generator and a reference, in both faces. Nothing here needs a GPU."""

import functools
import time

import pytest

from tests.rig.tools import CHECKOUT


def by_name(outcome):
    return {(r["case"].partition("=")[2], r["variant"]): r for r in outcome.results}


@pytest.fixture(scope="module")
def runners(toolchain):
    return {
        "C++": functools.partial(toolchain.run, toolchain.program("reference_bench")),
        "Python": functools.partial(toolchain.script, "reference_bench"),
    }


@pytest.fixture(scope="module")
def faces(runners):
    return {face: by_name(run(seed=41)) for face, run in runners.items()}


@pytest.fixture(params=["C++", "Python"])
def results(request, faces):
    return faces[request.param]


@pytest.mark.parametrize("variant", ["right", "close", "right after them"])
def test_a_right_variant_records_its_checks_seed_and_tolerances(results, variant):
    result = results["mistakes", variant]
    assert (result["status"], result["seed"], result["warnings"]) == ("passed", 41, [])
    assert result["tolerances"] == {"out": {"atol": 1e-5, "rtol": 1.3e-6}}
    assert {"every-launch", "elementwise", "fresh-inputs", "inputs-unchanged"} < {*result["checks"]}
    manual = (CHECKOUT / "docs/reference/checks.md").read_text()
    assert [code for code in result["checks"] if f"| `{code}` |" not in manual] == []


def test_a_failure_counts_the_elements_and_shows_the_worst(results):
    assert results["mistakes", "two off"]["reason"] == (
        "2 of 32 elements differ; the worst is out[2, 3] = 2.5, expected 2 within 1.26e-05"
        " (seed 0, which every run uses)"
    )


@pytest.mark.parametrize(
    ("case", "variant", "reason"),
    [
        ("mistakes", "constant", "expected 84 within 0.000119 (fresh inputs of seed 41; to repeat"),
        ("mistakes", "changes x", "changed its input x"),
        ("mistakes", "overruns", "wrote up to 8 bytes past the end of out"),
        ("mistakes", "underruns", "wrote up to 4 bytes before the start of out"),
        ("tolerant", "beyond", "out[0, 0] = 8, expected 2 within 5"),
        ("sampled", "wrong in the row", "1 of 32 elements differ; the worst is out[1, 0] = 0"),
        ("sampled", "writes only that far", "16 of 32 elements differ, 16 with the poison"),
        ("incomplete", "right", "the reference left 24 elements of out NaN or unwritten"),
        ("in-place", "off by one", "x[0] = 4611686018427387906, expected 4611686018427387905"),
    ],
)
def test_a_variant_that_is_not_shown_right_gets_no_figure(results, case, variant, reason):
    result = results[case, variant]
    assert (result["status"], result["samples_us"], result["checks"]) == ("failed", [], [])
    assert reason in result["reason"]


def test_an_input_in_place_is_restored_before_every_launch(results):
    assert results["in-place", "right"]["status"] == "passed"


def test_a_result_says_when_its_check_was_weaker(results):
    assert results["tolerant", "within"]["caveats"] == ["wide-tolerance"]
    assert "sampled-rows" in results["sampled", "right"]["checks"]
    unseeded = results["unseeded", "right"]
    assert "fresh-inputs" not in unseeded["checks"]
    assert unseeded["warnings"] == ["not checked on fresh inputs: two seeds gave the same ones"]


@pytest.mark.parametrize("face", ["C++", "Python"])
def test_each_run_has_a_new_seed_which_repeats_its_failure(runners, face):
    run = functools.partial(runners[face], cases="what=in-place", variants="right")
    assert len({run().results[0]["seed"] for _ in range(3)}) > 1
    again = runners[face](cases="what=mistakes", variants="constant", seed=7).results[0]
    assert (again["seed"], "expected 16 " in again["reason"]) == (7, True)


def test_a_result_says_when_it_was_being_timed(runners):
    before = time.monotonic()
    first, second = runners["C++"](cases="what=mistakes", variants="after\nclose").results
    moments = [moment for r in (first, second) for span in r["sampled_s"] for moment in span]
    assert len(moments) >= 4
    assert moments == sorted(moments)
    assert before < moments[0] < moments[-1] < time.monotonic()


@pytest.mark.parametrize(
    ("kind", "atol", "rtol"),
    [
        ("double", 1e-7, 1e-7),
        ("half", 1e-5, 1e-3),
        ("bfloat16", 1e-5, 1.6e-2),
        ("e4m3", 0, 0),
        ("e5m2", 0, 0),
    ],
)
def test_each_type_is_read_right_and_has_pytorchs_tolerances(faces, kind, atol, rtol):
    right, wrong = faces["C++"][kind, "right"], faces["C++"][kind, "wrong"]
    assert (right["status"], right["tolerances"]["out"]) == ("passed", {"atol": atol, "rtol": rtol})
    assert "out[0] = -0.003906" in wrong["reason"]
    assert "expected 1.5 " in wrong["reason"]


@pytest.mark.parametrize("variant", ["dict", "tuple"])
def test_a_script_may_have_several_outputs_plain_inputs_and_a_workspace(faces, variant):
    result = faces["Python"]["several", variant]
    assert (result["status"], "workspace-poisoned" in result["checks"]) == ("passed", True)


@pytest.mark.parametrize(
    ("case", "variant", "reason"),
    [
        ("mistakes", "another type", "float16 of shape (4, 8) for out; expected float32"),
        ("mistakes", "another shape", "shape (32,) for out; expected float32 of shape (4, 8)"),
        ("several", "next index", "4 of 4 elements differ; the worst is index[0]"),
        ("several", "only one", "the outputs are ['value', 'index']"),
        ("several", "misspelt", "takes y, but the case has only x, scale"),
        ("kept-buffer", "now and then", "not all written"),
    ],
)
def test_a_script_is_told_what_is_wrong_with_what_it_takes_or_returns(faces, case, variant, reason):
    assert reason in faces["Python"][case, variant]["reason"]


def test_with_its_own_buffers_a_script_is_told_what_the_check_cannot_see(faces):
    rewrites, never, zeros = (
        faces["Python"]["kept-buffer", name] for name in ("rewrites", "never", "mostly zeros")
    )
    assert (rewrites["status"], rewrites["warnings"]) == ("passed", [])
    assert "a kept answer would pass" in never["warnings"][0]
    assert zeros["caveats"] == ["wide-tolerance"]
    assert "66% of the nonzero values" in zeros["warnings"][0]


@pytest.mark.parametrize("kind", ["maximum", "minimum"])
def test_poison_shows_through_an_operation_that_passes_over_nan(faces, kind):
    reason = faces["Python"]["leftovers", f"{kind} with its output"]["reason"]
    assert "32 of 32 elements differ, 32 with the poison of unwritten memory" in reason


def test_a_returned_array_is_poisoned_unless_it_is_part_of_an_input(faces):
    results = faces["Python"]
    assert "with the poison" in results["leftovers", "rests in some calls"]["reason"]
    assert results["leftovers", "fills what it keeps"]["status"] == "passed"
    assert results["view", "of its input"]["status"] == "passed"


def test_arrays_in_a_list_are_refused_since_nothing_would_check_them(faces):
    assert "give each its own name" in faces["Python"]["nested", ""]["reason"]

"""Which cases of two files or runs meet in a comparison."""

import json

import pytest

from gpubench.contract.benchmark_files import parse
from gpubench.contract.numbering import numbered
from gpubench.results.comparison import regression
from gpubench.workflows.runs.compare import between
from tests.rig.benches import harnessed, result, rows


def nvbench(*states, measure="nv/cold", cards=()):
    """A state is its card, its axes and its microseconds."""

    def state(device, axes, time):
        values = {"time/gpu/mean": time / 1e6, "time/gpu/stdev/relative": 0.001, "sample_size": 40}
        summaries = [
            {"tag": f"{measure}/{tag}", "data": [{"name": "value", "value": str(value)}]}
            for tag, value in values.items()
        ]
        return {"name": f"Device={device} {axes}".strip(), "device": device, "summaries": summaries}

    benchmarks = [{"name": "copy", "states": [state(*each)]} for each in states]
    devices = [{"id": number, "name": name} for number, name in enumerate(cards)]
    return parse(json.dumps({"benchmarks": benchmarks, "devices": devices}), "file")


def google(*runs):
    """A run is its name, its microseconds and the other keys of its three repetitions."""
    found = [
        {"name": name, "real_time": time + noise, "time_unit": "us", **keys(at)}
        for name, time, keys in runs
        for at, noise in enumerate((-0.01, 0, 0.01))
    ]
    return parse(json.dumps({"benchmarks": found}), "file")


def ratios(a, b):
    return {row.case: row.ratio and round(row.ratio, 2) for row in between(a, b, "ab").rows}


def test_two_nvbench_cases_of_one_name_are_both_compared():
    a, b = (nvbench((0, "N=4", first), (0, "N=4", 10)) for first in (10, 20))
    assert ratios(a, b) == {"copy N=4 #1": 2, "copy N=4 #2": 1}
    assert regression(between(a, b, "ab"), 0.03).evidence == "copy N=4 #1 time: +100.0%"


@pytest.mark.parametrize(
    "keys",
    [
        lambda case, at: {"run_name": "BM", "family_index": case, "per_family_instance_index": 0},
        lambda case, at: {"run_name": "BM", "family_index": 0, "per_family_instance_index": case},
        lambda case, at: {"run_name": "BM", "repetition_index": at},
    ],
)
def test_two_google_cases_of_one_name_are_not_taken_for_repetitions(keys):
    a, b = (
        google(("BM", first, lambda at: keys(0, at)), ("BM", 10, lambda at: keys(1, at)))
        for first in (10, 20)
    )
    assert ratios(a, b) == {"BM #1": 2, "BM #2": 1}


def test_an_old_google_file_has_its_aggregates_only_in_their_names():
    found = [{"name": f"BM{end}", "real_time": 5} for end in ("", "", "_mean", "_stddev")]
    found.append({"name": "BM_BigO", "real_coefficient": 3})
    (case,) = parse(json.dumps({"benchmarks": found}), "file").cases
    assert (case.name, len(case.samples_us)) == ("BM", 2)


def test_how_long_google_ran_a_case_does_not_make_it_another():
    a = google(("BM/8/min_time:0.100", 10, lambda at: {}), ("BM/9", 10, lambda at: {}))
    b = google(("BM/8/repeats:3", 20, lambda at: {}), ("BM/9/manual_time", 10, lambda at: {}))
    assert ratios(a, b) == {"BM/8/repeats:3": 2, "BM/9/manual_time": None, "BM/9": None}
    assert "1 of 3 rows not compared: only in A" in between(a, b, "ab").notes


@pytest.mark.parametrize("axes", ["N=4", ""])
def test_a_file_of_one_card_meets_that_card_in_a_file_of_two(axes):
    one, two = nvbench((1, axes, 10)), nvbench((0, axes, 50), (1, axes, 20))
    first, second = (f"copy Device={number} {axes}".strip() for number in (0, 1))
    assert ratios(one, two) == {first: None, second: 2}
    assert ratios(two, one) == {first: None, second: 0.5}


def test_cards_meet_by_name_where_a_number_means_unlike_ones():
    a = nvbench((0, "N=4", 40), (1, "N=4", 10), cards=["T4", "NVIDIA H100"])
    b = nvbench((0, "N=4", 20), cards=["NVIDIA H100"])
    assert ratios(a, b) == {"copy Device=NVIDIA H100 N=4": 2, "copy Device=T4 N=4": None}


def test_a_kernel_that_crashed_under_nvbench_is_no_mere_skip():
    state = {"name": "N=4", "is_skipped": True, "skip_reason": "Unexpected error: illegal address"}
    crashed = parse(json.dumps({"benchmarks": [{"name": "copy", "states": [state]}]}), "file")
    assert (
        regression(between(nvbench((0, "N=4", 10)), crashed, "ab"), 0.03).evidence
        == "copy N=4 time"
    )


def test_google_cases_of_one_name_meet_by_their_place_in_the_program_not_in_the_file():
    def run(family, time):
        return "BM", time, lambda at: {"run_name": "BM", "family_index": family}

    a, b = google(run(0, 10), run(1, 50)), google(run(1, 50), run(0, 20))
    assert ratios(a, b) == {"BM #1": 2, "BM #2": 1}


def test_axes_meet_in_any_order_and_spelling():
    a, b = nvbench((0, "N=2^6 T=F32", 10)), nvbench((3, "T=F32 N=64", 20))
    assert ratios(a, b) == {"copy T=F32 N=64": 2}


def test_a_cold_time_is_not_judged_against_a_batch_time():
    a, b = nvbench((0, "N=4", 20)), nvbench((0, "N=4", 10), measure="nv/batch")
    (row,) = between(a, b, "ab").rows
    assert row.verdict is None
    assert row.notes == ("unlike times: nv/cold/time/gpu against nv/batch/time/gpu",)


def test_a_number_never_takes_the_name_of_another_case():
    assert numbered(["a", "a #1", "a", "b"]) == ["a #2", "a #1", "a #3", "b"]


def test_a_bench_that_reports_one_name_twice_has_two_cases(project, nvcc):
    for first in (10, 20):
        harnessed(project, result(samples=[first]), result(samples=[3]))
        found = rows(project.json("bench", "--processes", "2"))
    assert [(row["case"], row["median_us"]) for row in found] == [("n=1 #1", 20), ("n=1 #2", 3)]
    done = project.run("compare", "last~1", "last", "--fail-slower", "3%", expect=1)
    assert "n=1 #1 fast: +100.0%" in done.stderr

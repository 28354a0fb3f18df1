import json

import pytest

from gpubench.contract.benchmark_files import parse
from gpubench.contract.errors import BadInput
from gpubench.results.importers import estimate_of, read
from gpubench.results.statistics import Estimate, ratio
from tests.rig.tools import CHECKOUT


def sample(name):
    path = CHECKOUT.parent / "shared" / "data" / "results" / name
    if not path.exists():
        pytest.skip(f"{path} is missing")
    return {case.name: case for case in read(path).cases}


def google(*rows):
    return json.dumps({"benchmarks": [{"name": "BM", "time_unit": "us", **row} for row in rows]})


def state(device=0, mean="2e-6", deviation="0.01"):
    values = {"time/gpu/mean": mean, "time/gpu/stdev/relative": deviation, "sample_size": "40"}
    summaries = [
        {"tag": f"nv/cold/{tag}", "data": [{"name": "value", "value": value}]}
        for tag, value in values.items()
    ]
    return {"name": f"Device={device} N=4", "device": device, "summaries": summaries}


def nvbench(*states):
    return json.dumps({"benchmarks": [{"name": "copy", "states": states}, {"states": None}]})


def test_two_real_nvbench_runs_of_the_same_code_are_not_told_apart():
    before, after = sample("nvbench_ref.json"), sample("nvbench_cmp.json")
    name = "copy_sweep_grid_shape BlockSize=2^6 NumBlocks=2^6"
    assert estimate_of(before[name]) == pytest.approx((6485.69, 0.0011775, 78), rel=1e-4)
    assert before[name].device == "Quadro GV100"
    assert ratio(estimate_of(before[name]), estimate_of(after[name])).verdict == "same"
    skipped = before["copy_type_conversion_sweep In=I8 Out=I8"]
    assert (skipped.status, skipped.reason[:16]) == ("skipped", "Not a conversion")


def test_googles_own_files_are_read_with_their_units_and_repeats():
    units, repeats = sample("gbench_test1_run1.json"), sample("gbench_test3_run0.json")
    assert units["BM_SameTimes"].samples_us == (0.01,)
    assert units["BM_NotBadTimeUnit"].samples_us == (400_000,)
    assert not any("Complexity" in name for name in units)
    assert repeats["BM_Two"].samples_us == pytest.approx((0.009, 0.008))


def test_nvbench_names_hold_the_device_only_when_there_are_several():
    assert [case.name for case in parse(nvbench(state(3)), "f").cases] == ["copy N=4"]
    both = parse(nvbench(state(0), state(1)), "f")
    assert both.tool == "nvbench"
    assert [case.name for case in both.cases] == ["copy Device=0 N=4", "copy Device=1 N=4"]


@pytest.mark.parametrize("deviation", ["inf", None])
def test_an_nvbench_state_without_a_spread_gets_no_verdict(deviation):
    (case,) = parse(nvbench(state(deviation=deviation)), "f").cases
    assert ratio(estimate_of(case), Estimate(9, 0.01, 40)).verdict == "unsure"


def test_an_nvbench_state_without_summaries_is_skipped():
    assert parse(nvbench(state() | {"summaries": None}), "f").cases[0].status == "skipped"


AGGREGATES = [
    {"name": f"BM_{kind}", "run_name": "BM", "aggregate_name": kind, "iterations": 3, **value}
    for kind, value in {
        "mean": {"real_time": 11},
        "median": {"real_time": 10},
        "stddev": {"real_time": 0.5},
        "cv": {"real_time": 0.05},
    }.items()
]


def test_aggregates_are_not_counted_as_repetitions():
    (case,) = parse(google({"real_time": 9}, {"real_time": 10}, *AGGREGATES), "f").cases
    assert case.samples_us == (9, 10)


def test_aggregates_alone_give_the_figure_and_its_spread():
    assert estimate_of(parse(google(*AGGREGATES), "f").cases[0]) == (10, 0.05, 3)


@pytest.mark.parametrize(
    ("row", "status"),
    [
        ({"error_occurred": True, "error_message": "why"}, "failed"),
        ({"skipped": True, "skip_message": "why"}, "skipped"),
    ],
)
def test_a_run_that_failed_or_skipped_has_no_figure(row, status):
    (case,) = parse(google({"real_time": 0, **row}), "f").cases
    assert (case.status, case.reason, case.samples_us, estimate_of(case)) == (
        status,
        "why",
        (),
        None,
    )


def test_a_byte_order_mark_changes_nothing():
    text = google({"real_time": 1})
    assert parse(text.encode("utf-8-sig"), "f") == parse(text, "f")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "empty"),
        ('{\n"benchmarks": [', "not valid JSON"),
        (b"\x89PNG\xff", "not valid JSON"),
        ("[1]", "neither"),
        ('{"benchmarks": []}', "no benchmark"),
        ('{"benchmarks": [1]}', "not a list of objects"),
        ('{"benchmarks": [{}]}', "no `name`"),
        (google({}), "BM has no `real_time`"),
        (google({"real_time": float("nan")}), "not a number"),
        (google({"real_time": -1}), "not a number"),
        (google({"real_time": 1, "time_unit": "days"}), "unknown time unit 'days'"),
        (nvbench(state(mean="fast")), "of copy N=4 is 'fast'"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(content, cause):
    with pytest.raises(BadInput, match=cause) as raised:
        parse(content, "out.json")
    assert raised.value.problem.where.startswith("out.json")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BadInput, match="No such file"):
        read(tmp_path / "gone.json")

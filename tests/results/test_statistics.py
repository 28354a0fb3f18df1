import json
import math
import random
from collections import Counter
from pathlib import Path

import pytest

from gpubench.results.statistics import Estimate, ratio, summarize

FIVE = [[99.8], [99.9], [100], [100.1], [100.2]]


def scaled(processes, factor):
    return [[sample * factor for sample in samples] for samples in processes]


def test_each_process_counts_once_however_many_samples_it_took():
    assert summarize([[1] * 99, [2], [], [3]]) == (2, 0.5, 101, 3)


def test_the_spread_ignores_a_stray_sample():
    assert summarize([[8, 9, 10, 11, 5000]]) == (10, 0.1, 5, 1)


def test_no_samples_give_no_figure():
    with pytest.raises(ValueError, match="no samples"):
        summarize([[]])


def test_the_interval_is_students_at_99_percent():
    # Each side's standard error is 0.1% / √2, and t is 3.355 at 8 degrees of freedom.
    result = ratio(FIVE, scaled(FIVE, 2))
    assert result[:3] == pytest.approx((2, 2 / math.exp(0.003355), 2 * math.exp(0.003355)))


@pytest.mark.parametrize(
    ("factor", "verdict"), [(1, "same"), (1.012, "same"), (1.03, "slower"), (0.97, "faster")]
)
def test_a_change_is_called_one_when_it_is_surely_over_one_percent(factor, verdict):
    assert ratio(FIVE, scaled(FIVE, factor)).verdict == verdict


def test_more_is_faster_where_higher_is_better():
    assert ratio(FIVE, scaled(FIVE, 1.1), higher_is_better=True).verdict == "faster"


def test_steady_samples_do_not_hide_processes_that_disagree():
    a, b = ([[median] * 1000 for median in side] for side in ((95, 100, 105), (99, 104, 109)))
    assert ratio(a, b).verdict == "unsure"


def test_a_lone_process_is_judged_by_its_whole_spread():
    lone = [[98, 100, 102] * 1000]
    assert ratio(lone, scaled(lone, 1.03)).verdict == "unsure"
    assert ratio(lone, scaled(lone, 1.1)).verdict == "slower"


def test_a_lone_sample_gives_a_ratio_but_no_interval():
    assert ratio([[50]], FIVE) == (2, None, None, "unsure")


def test_a_figure_of_zero_gives_no_ratio():
    assert ratio([[0], [0]], FIVE) == (None, None, None, "unsure")


def test_the_interval_stays_finite_however_wide_the_spread():
    assert math.isfinite(ratio(Estimate(1, 1e6, 2), Estimate(1, 0, 2)).high)


@pytest.fixture(scope="module", params=["idle", "shared"])
def recorded(request):
    """Written by benchmarks/timing/verdicts.py."""
    path = Path(__file__).with_name("recorded_h100.json")
    return json.loads(path.read_text())["samples_us"][request.param]


def rates(a, b, draws=2000):
    chance = random.Random(1)
    verdicts = Counter()
    for _ in range(draws):
        drawn = chance.sample(range(len(a)), 10)
        verdicts[ratio([a[i] for i in drawn[:5]], [b[i] for i in drawn[5:]]).verdict] += 1 / draws
    return verdicts


@pytest.mark.parametrize("kernel", ["5 us", "13 us", "100 us"])
def test_recorded_identical_code_is_told_apart_at_most_once_in_a_hundred(recorded, kernel):
    verdicts = rates(recorded[kernel], recorded[kernel])
    assert verdicts["faster"] + verdicts["slower"] <= 0.01


def test_a_recorded_change_of_three_percent_is_found(recorded):
    assert rates(recorded["100 us"], recorded["103 us"])["slower"] >= 0.95

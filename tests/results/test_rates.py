"""Verdicts on rates and counts. The trials are seeded, so their outcomes are fixed."""

import numpy as np
import pytest

from gpubench.contract.conversations import ReplyFault, SessionOutcome
from gpubench.contract.load import Attempt, Measurement, Sample, Workload
from gpubench.results import rates
from gpubench.results.rates import Share
from gpubench.results.record import Serving, Setting, TrialRecord
from gpubench.results.serving import findings
from gpubench.results.sessions import tally
from gpubench.results.verdicts import FAILED_RUNS, WRONG_SESSIONS
from tests.rig.rate_trials import of_commands, of_sessions, with_a_verdict

RIGHT = SessionOutcome(4, True)
WRONG = RIGHT._replace(fault=ReplyFault("loop", 2, ""))


def verdicts(*variants):
    """Each variant is a list of runs of the command: their figures, and any `failure`."""
    runs = ([Attempt(run.pop("failure", ""), 1, "", run) for run in each] for each in variants)
    trials = ((TrialRecord(0, True, attempts=tuple(each)),) for each in runs)
    found = findings(Serving("s", Workload(), tuple(map(Setting, "abc", trials)), command="x"))
    return {row.figure: row.verdict for row in found.ratios if row.variant == "b"}, found


def test_the_tests_give_the_textbooks_values():
    assert rates.of_shares([Share(1, 10)], [Share(11, 14)]) == pytest.approx(0.002759, abs=1e-6)
    assert rates.of_shares([Share(3, 4)], [Share(1, 4)]) == pytest.approx(34 / 70)
    for t, freedom in ((63.657, 1), (9.925, 2), (5.841, 3), (3.355, 8), (2.947, 15)):
        assert rates._beyond(t, freedom) == pytest.approx(0.01, rel=0.002)
    assert rates.interval([Share(0, 60)]) == (0, pytest.approx(6.635 / 66.635, abs=1e-4))
    assert rates.significant([0.003, 0.02, 0.005]) == [True, False, True]
    assert rates.significant([0.004, 0.02, 0.005]) == [False] * 3


@pytest.mark.parametrize(
    ("name", "a", "b", "verdict"),
    [
        ("corrupted", [9, 12, 10, 8, 11], [0] * 5, "lower"),
        ("corrupted", [0] * 3, [9, 12, 10], "higher"),
        ("corrupted", [9, 14, 10, 7, 11], [1, 0, 2, 1, 1], "lower"),
        ("corrupted", [10] * 3, [0] * 3, "lower"),
        ("corrupted", [0] * 5, [0] * 5, "same"),
        ("corrupted", [0, 1, 0, 2, 0], [0] * 5, "unsure"),
        ("corrupted", [1, 1], [2, 2], "unsure"),
        ("corrupted", [10], [0], "unsure"),
        ("corrupted", [1] * 20, [0] * 20, "lower"),
        ("correct", [40] * 5, [36] * 5, "lower"),
        ("error_rate", [0.15, 0.2, 0.17, 0.13, 0.18], [0] * 5, "lower"),
        ("error_rate", [0.17] * 5, [0] * 5, "lower"),
        ("wrong_pct", [10, 10], [0, 0], "unsure"),
        ("wrong_pct", [20, 10, 20, 30, 20], [0] * 5, "lower"),
        ("reward", [-2.1, -2.2, -2.0], [-0.4, -0.5, -0.45], "higher"),
        ("goodput", [3.1, 3.3, 3.2], [0] * 3, "slower"),
    ],
)
def test_a_count_or_rate_gets_a_verdict_even_at_zero(name, a, b, verdict):
    found, _ = verdicts(*([{name: float(value)} for value in side] for side in (a, b)))
    assert found == {name: verdict}


def test_a_command_that_always_fails_gets_a_verdict_and_its_figures_are_kept_apart():
    failing = [{"failure": "it exited", "corrupted": 10.0 + run % 3} for run in range(20)]
    judged, found = verdicts(failing, [{"corrupted": 0.0} for _ in range(20)])
    assert judged == {FAILED_RUNS: "lower", "corrupted": ""}
    assert found.failed_figures == (("a", "corrupted", 11, 20),)


@pytest.mark.parametrize("innocent", [1, 7])
def test_a_setting_that_corrupts_17_percent_of_120_sessions_is_found(innocent):
    chance = np.random.default_rng(innocent)
    trials = [with_a_verdict(of_sessions(chance, [0] * innocent + [0.17])) for _ in range(200)]
    assert trials.count({str(innocent)}) >= 0.95 * len(trials)


def test_among_several_variants_of_a_weak_model_no_innocent_one_is_blamed():
    chance = np.random.default_rng(0)
    trials = [with_a_verdict(of_sessions(chance, [0.17] * 4)) for _ in range(300)]
    assert sum(map(bool, trials)) <= 0.01 * len(trials)


def test_among_several_variants_and_counts_no_innocent_one_is_blamed():
    chance = np.random.default_rng(0)
    trials = [with_a_verdict(of_commands(chance, [[0.5, 3, 10, 200]] * 4)) for _ in range(500)]
    assert sum(map(bool, trials)) <= 0.01 * len(trials)


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ((19, 0), (0, 32), "unsure"),
        ((19, 0), (0, 1), "lower"),
        ((0, 32), (19, 0), "unsure"),
        ((0, 0), (19, 32), "higher"),
        ((0, 0), (0, 32), "unsure"),
    ],
)
def test_a_verdict_holds_however_the_unfinished_sessions_would_have_gone(first, second, verdict):
    def setting(name, wrong, unfinished):
        held = (WRONG,) * wrong + (SessionOutcome(1, False),) * unfinished
        found = Measurement(1, 1, (), sessions=held + (RIGHT,) * (120 - len(held)))
        return Setting(name, (TrialRecord(0, True, measurements=(found,)),))

    serving = Serving("s", Workload(), (setting("a", *first), setting("b", *second)))
    assert findings(serving).ratios[-1].verdict == verdict


def test_one_bad_launch_does_not_convict_its_variant():
    def setting(name, wrong):
        batches = ((WRONG,) * count + (RIGHT,) * (40 - count) for count in wrong)
        found = (Measurement(1, 1, (Sample("completed"),), sessions=each) for each in batches)
        return Setting(name, tuple(TrialRecord(0, True, measurements=(m,)) for m in found))

    for wrong, verdict in (((0, 21, 0), "unsure"), ((6, 8, 7), "higher")):
        serving = Serving("s", Workload(), (setting("a", (0, 0, 0)), setting("b", wrong)))
        row = findings(serving).ratios[-1]
        assert (row.figure, row.verdict) == (WRONG_SESSIONS, verdict)


def test_the_sessions_that_a_crash_left_out_widen_the_interval():
    found = tally([(WRONG,) * 5 + (SessionOutcome(1, False),) * 55])
    assert (found.low, found.high) == (pytest.approx(0.029, abs=0.001), 1)


@pytest.mark.parametrize(("count", "verdict"), [(8, "unsure"), (59, "unsure"), (60, "same")])
def test_a_few_right_sessions_do_not_clear_a_setting(count, verdict):
    trial = TrialRecord(0, True, measurements=(Measurement(1, 1, (), sessions=(RIGHT,) * count),))
    serving = Serving("s", Workload(), (Setting("a", (trial,)), Setting("b", (trial,))))
    assert findings(serving).ratios[-1].verdict == verdict

"""The search, on a model of a kernel whose processes differ by seeded noise."""

import itertools
import math
import random
from collections import Counter

import pytest

from gpubench.agent.tuning.scoreboard import AS_IT_IS, Scoreboard
from gpubench.agent.tuning.search import Tuner
from gpubench.contract.events import Note
from gpubench.contract.tuning import Outlook

PROCESSES = 5


class Model:
    """Each case has an optimum of its own, and each point a bump that its neighbours do not share.

    Every process takes a second, however little it times.
    """

    at_once, side_by_side = 8, True

    def __init__(self, seed, sizes=(5, 5, 4), noise=0.005, compile_s=0.0, cases=3):
        self.axes = [[str(value) for value in range(size)] for size in sizes]
        self.random, self.seed, self.noise, self.compile_s = (
            random.Random(seed),
            seed,
            noise,
            compile_s,
        )
        centre = [self.random.uniform(0, size - 1) for size in sizes]
        self.optima = [[at + self.random.gauss(0, 0.4) for at in centre] for _ in range(cases)]
        self.now, self.events, self.built, self.compiled = 0.0, [], set(), set()
        self.looks, self.finals, self.tested = Counter(), Counter(), set()
        self.unbuilt, self.fails_test, self.fails_last_process = set(), set(), set()

    def times(self, point):
        point = point or tuple(axis[0] for axis in self.axes)
        bump = 1 + abs(random.Random(f"{self.seed}{point}").gauss(0, 0.04))
        distances = (math.dist(map(int, point), optimum) for optimum in self.optima)
        return [10**case * bump * (1 + 0.04 * far**2) for case, far in enumerate(distances)]

    def truth(self, point):
        return math.prod(self.times(point)) ** (1 / len(self.optima))

    def by_truth(self):
        return sorted(itertools.product(*self.axes), key=self.truth)

    def build(self, points, whole, within_s):
        assert self.side_by_side or len(points) == 1
        cached = self.compiled if self.side_by_side else self.built
        needed_s = self.compile_s * math.ceil(len(set(points) - cached) / self.at_once)
        within_s = within_s if self.compiled - {AS_IT_IS} else math.inf
        self.now += max(0, min(needed_s, within_s))
        self.built = set(points) if needed_s <= within_s else set()
        self.compiled |= self.built
        return {point: point not in self.unbuilt for point in self.built}

    def process(self, point):
        assert point in self.built - self.unbuilt
        self.now += 1

    def time(self, point, processes):
        self.process(point)
        self.looks[point] += 1
        luck = self.random.gauss(0, self.noise)
        return [t * math.exp(luck + self.random.gauss(0, self.noise)) for t in self.times(point)]

    def test(self, point):
        self.process(point)
        self.tested.add(point)
        return point not in self.fails_test

    def retime(self, point, process, processes):
        assert point in self.tested - self.fails_test
        self.process(point)
        self.finals[point] += 1
        return point not in self.fails_last_process or process < processes - 1

    def confirm(self, point):
        self.events.append(point)

    def search(self, budget_s=None):
        emit, board = self.events.append, Scoreboard()
        return Tuner(self.axes, self, board, emit, lambda: self.now, budget_s).run()


def loss(model, finalists):
    return min(map(model.truth, finalists)) / model.truth(model.by_truth()[0]) - 1


@pytest.mark.parametrize("noise", [0.002, 0.01])
def test_it_comes_within_2_percent_of_the_best_in_a_third_of_the_processes(noise):
    for seed in range(25):
        model = Model(seed, noise=noise)
        assert loss(model, model.search()) < 0.02
        assert model.now <= 100 * PROCESSES / 3


def test_clear_losers_get_one_process_and_close_points_more():
    model = Model(1, noise=0.02)
    model.search()
    best, *_ = ranking = model.by_truth()
    assert {model.looks[point] for point in ranking[30:]} == {1}
    assert model.looks[best] > 1


def test_a_lead_that_came_by_luck_is_found_out():
    model = Model(1, noise=0.002)
    lucky, honest = model.by_truth()[60], model.time

    def time(point, processes):
        first = point == lucky and not model.looks[point]
        return [each / 3 if first else each for each in honest(point, processes)]

    model.time = time
    assert loss(model, model.search()) < 0.02


def test_the_best_point_for_each_case_is_among_the_finalists():
    model = Model(0, noise=0.002)
    model.optima = [(0, 0, 0), (4, 4, 3), (0, 4, 0)]
    finalists = model.search()
    for case in range(3):
        best = min(model.times(point)[case] for point in model.by_truth())
        assert min(model.times(point)[case] for point in finalists) < 1.025 * best


@pytest.mark.parametrize("side_by_side", [True, False])
def test_leaders_that_fail_late_make_room_for_the_next(side_by_side):
    model = Model(2, noise=0.001)
    model.side_by_side, model.at_once = side_by_side, 8 if side_by_side else 1
    ranking = model.by_truth()
    model.unbuilt, model.fails_test = set(ranking[:2]), set(ranking[2:20])
    model.fails_last_process = set(ranking[20:24])
    finalists = model.search()
    assert ranking[24] in finalists
    assert not set(finalists) & set(ranking[:24])
    assert {model.finals[point] for point in (*finalists, AS_IT_IS)} == {PROCESSES}


def test_a_search_goes_on_without_todays_values_and_ends_without_a_winner_if_it_must():
    model = Model(3)
    model.unbuilt = {AS_IT_IS}
    assert loss(model, model.search()) < 0.02
    model = Model(3)
    model.fails_test = set(model.by_truth())
    assert model.search() == []


@pytest.mark.parametrize("compile_s", [0, 20])
def test_a_budget_is_kept_and_spent_better_than_by_chance(compile_s):
    losses, by_chance = [], []
    for seed in range(4):
        model = Model(seed, sizes=(8, 6, 6, 4, 3), compile_s=compile_s, cases=2)
        losses.append(loss(model, model.search(budget_s=300)))
        assert 240 < model.now <= 300
        by_chance.append(loss(model, model.random.sample(model.by_truth(), len(model.looks))))
    assert sum(losses) < sum(by_chance) / 2


def test_a_space_too_large_to_list_is_searched_within_its_budget():
    model = Model(0, sizes=[10] * 12)
    assert model.search(budget_s=100)
    assert model.now <= 100


def test_long_lists_of_values_do_not_leave_a_budget_to_chance():
    model = Model(0, sizes=(100, 100))
    model.at_once = 1
    model.search(budget_s=60)
    tried = [point for point in model.looks if point]
    near = sum(any(a == c or b == d for c, d in tried[:at]) for at, (a, b) in enumerate(tried))
    assert near > len(tried) / 2


def test_too_small_a_budget_still_confirms_a_point_and_says_that_it_went_over():
    model = Model(0, compile_s=5)
    assert len(model.search(budget_s=3)) == 1
    assert any(isinstance(event, Note) and event.warning for event in model.events)


def test_the_first_estimate_is_close():
    model = Model(0, compile_s=8)
    model.search()
    first = next(event for event in model.events if isinstance(event, Outlook))
    assert (first.tried, first.expected) == (1, 100)
    assert first.remaining_s == pytest.approx(model.now, rel=0.2)


def test_points_that_hang_one_after_another_do_not_outlast_the_budget_by_a_whole_batch():
    model = Model(0)
    model.at_once, honest = 16, model.time

    def time(point, processes):
        model.now += 20 if point else 0
        return None if point else honest(point, processes)

    model.time = time
    assert model.search(budget_s=60) == []
    assert model.now < 1.2 * 60 + 20

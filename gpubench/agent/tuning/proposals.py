"""Which points to try next. A space may be far too large to list."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence

from gpubench.agent.tuning.scoreboard import Point, Scoreboard

# How much a point says about another that differs in one parameter: by one step, or by more.
_ADJACENT, _APART = 0.3, 0.1
_PARENTS, _EXPLORE_EVERY = 3, 5
# Of a parameter with more values than this, a sample must do, or it would use up the budget.
_MOST_SCATTERED = 8


class Proposals:
    """The same times lead to the same points, so that a second search finds them compiled."""

    def __init__(self, axes: Sequence[Sequence[str]], board: Scoreboard) -> None:
        self._axes, self._board = axes, board
        self._places = [{value: at for at, value in enumerate(axis)} for axis in axes]
        self.size = math.prod(map(len, axes))
        self._random = random.Random(0)
        self._scatter = self._scattered()
        self._turns = itertools.count(1)

    def anywhere(self, count: int) -> list[Point]:
        return self._fill([], count)

    def promising(self, count: int) -> list[Point]:
        """Mostly neighbours of the fastest points, once the values have had their chance."""
        ranking, tried = self._board.ranking(), self._board.tried
        if len(tried) < max(min(max(map(len, self._axes)), _MOST_SCATTERED), 2 * len(self._axes)):
            return self.anywhere(count)
        count_near = sum(bool(next(self._turns) % _EXPLORE_EVERY) for _ in range(count))
        near: dict[Point, None] = {}
        for number, parent in enumerate(ranking):
            if number >= _PARENTS and len(near) >= count_near:
                break
            near.update(dict.fromkeys(p for p in self._neighbours(parent) if p not in tried))
        # By rank, so that one very slow point does not condemn all that resemble it.
        badness = dict.fromkeys(sorted(tried), math.log(1 + len(ranking)))
        badness.update((point, math.log(rank)) for rank, point in enumerate(ranking, 1))
        chosen = sorted(near, key=lambda point: self._guess(point, badness))
        return self._fill(chosen[:count_near], count)

    def _fill(self, chosen: list[Point], count: int) -> list[Point]:
        tried = self._board.tried
        while len(chosen) < min(count, self.size - len(tried)):
            if (point := next(self._scatter)) not in tried and point not in chosen:
                chosen.append(point)
        return chosen

    def _scattered(self) -> Iterator[Point]:
        """Without end. Each parameter takes all its values before it repeats one."""

        def dealt(axis: Sequence[str]) -> Iterator[str]:
            while True:
                yield from self._random.sample(axis, len(axis))

        return zip(*map(dealt, self._axes))

    def _neighbours(self, point: Point) -> Iterator[Point]:
        for at, axis in enumerate(self._axes):
            yield from ((*point[:at], value, *point[at + 1 :]) for value in axis)

    def _guess(self, point: Point, badness: dict[Point, float]) -> float:
        weights = [self._likeness(point, other) for other in badness]
        return math.fsum(w * bad for w, bad in zip(weights, badness.values())) / math.fsum(weights)

    def _likeness(self, point: Point, other: Point) -> float:
        return math.prod(
            _ADJACENT if abs(places[a] - places[b]) == 1 else _APART
            for places, a, b in zip(self._places, point, other)
            if a != b
        )

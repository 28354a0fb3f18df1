"""The course of a search. It knows no process and no compiler, so tests can give it a model.

Most of a process's cost is fixed, so processes are what it saves: one for each point, a few more
for those that are close, and a bench's full number only for the finalists.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import Callable, Optional, Protocol

from gpubench.agent.tuning.proposals import Proposals
from gpubench.agent.tuning.scoreboard import AS_IT_IS, Point, Scoreboard
from gpubench.contract.events import Emit, Note
from gpubench.contract.kernels import DEFAULT_PROCESSES
from gpubench.contract.tuning import Outlook

_FINALISTS, _FEWEST_PROCESSES = 3, 3
# The most points that are timed again in each round, as a share of those that were tried.
_ROUNDS = (1 / 10, 1 / 20, 1 / 40)
# Of a budget: kept for those rounds; and how far to go over it, rather than end without a winner.
_FOR_ROUNDS, _OVERDRAFT = 0.08, 0.2
# A larger batch keeps the compilers busier, and a smaller one learns sooner.
_WAVES_A_BATCH = 4


class Trials(Protocol):
    """What a search can do with a point. A point that fails any of it is out."""

    at_once: int  # how many points are compiled together
    side_by_side: bool  # whether several can be built at a time

    def build(self, points: Sequence[Point], whole: bool, within_s: float) -> dict[Point, bool]:
        """Whether each is built; with `whole`, its tests too.

        Leaves out those that take too long, but only once it has built a first point.
        """

    def time(self, point: Point, processes: int) -> Optional[Sequence[float]]:
        """One process, with one share of the samples: a time for each criterion."""

    def test(self, point: Point) -> bool: ...

    def retime(self, point: Point, process: int, processes: int) -> bool:
        """One process of the whole bench, for the verdict."""

    def confirm(self, point: Point) -> None: ...


class Tuner:
    def __init__(
        self,
        axes: Sequence[Sequence[str]],
        trials: Trials,
        board: Scoreboard,
        emit: Emit,
        spent_s: Callable[[], float],
        budget_s: Optional[float] = None,
        processes: Optional[int] = None,
    ) -> None:
        self._trials, self._board, self._emit, self._spent_s = trials, board, emit, spent_s
        self._proposals = Proposals(axes, board)
        self._budget_s = budget_s or math.inf
        self._processes, self._may_shorten = processes or DEFAULT_PROCESSES, not processes
        self._tested: set[Point] = set()
        self._seconds: dict[str, list[float]] = {}

    def run(self) -> list[Point]:
        """Returns the finalists that were confirmed."""
        if self._build([AS_IT_IS], whole=True) and self._test(AS_IT_IS):
            with self._timing("whole bench"):
                self._time(AS_IT_IS)
        if self._may_shorten and self._finalist_s() > self._budget_s / 4:
            self._processes = _FEWEST_PROCESSES
        self._survey()
        self._narrow()
        confirmed = self._finals()
        if self._left_s() < -_OVERDRAFT / 2 * self._budget_s:
            self._emit(Note("the budget was too small to try a point and confirm it", warning=True))
        return confirmed

    def _survey(self) -> None:
        """One process for each point, while the budget lasts."""
        board = self._board
        while batch := self._next_batch():
            within_s = self._for_survey_s() - self._mean("point")
            with self._timing("batch"):
                built = self._build(batch, within_s=within_s)
            self._seconds.setdefault("build", []).append(self._seconds["batch"][-1] / len(batch))
            for point in built:
                if board.is_empty:  # but a first point is timed under any budget
                    if "point" in self._seconds and self._is_overdrawn():
                        return
                elif self._for_survey_s() < self._mean("point"):
                    return
                with self._timing("point"):
                    self._time(point)
                self._foretell()

    def _next_batch(self) -> list[Point]:
        trials, tried = self._trials, self._board.tried
        count = trials.at_once
        if self._budget_s == math.inf:
            waves = _WAVES_A_BATCH if tried and trials.side_by_side else 1
            return self._proposals.anywhere(count * waves)
        if "batch" in self._seconds:
            count = min(count, self._affordable(self._for_survey_s()))
        return self._proposals.promising(count)

    def _narrow(self) -> None:
        """Times those again that luck may have put in the wrong order."""
        board = self._board
        if len(leader := board.contenders(_FINALISTS)) == 1 < len(board.ranking()):
            self._time_again(leader, times=2)  # to see whether its lead is beyond the noise
        for number, share in enumerate(_ROUNDS):
            most = max(_FINALISTS + 1, round(share * len(board.tried)))
            field = board.contenders(most)
            field += [] if number else board.specialists(field)[:most]
            if (
                len(field) <= (_FINALISTS if number else 1)
                or board.is_settled
                or not self._has_time_for_one()
            ):
                return
            self._emit(Note(f"timing the {len(field)} closest points again"))
            self._time_again(field)

    def _time_again(self, points: list[Point], times: int = 1) -> None:
        for group in self._groups(points):
            for point in self._build(group) * times if self._has_time_for_one() else ():
                if point not in self._board.out and self._has_time_for_one():
                    self._time(point)

    def _finals(self) -> list[Point]:
        """A leader that fails makes room for the next."""
        board = self._board
        most = max(1, int(min(self._left_s() / self._finalist_s(), len(board.tried) + 1)) - 1)
        confirmed: list[Point] = []
        struck = len(board.out)
        while leaders := self._leaders(most):
            won = any(point != AS_IT_IS for point in confirmed)
            if won and self._left_s() < self._finalist_s():
                leaders = []
            elif len(board.out) > struck and self._is_overdrawn():
                break
            waiting = [p for p in (*leaders, AS_IT_IS) if p not in confirmed and p not in board.out]
            if not waiting:
                break
            confirmed += self._final_round(self._groups(waiting)[0])
        return [point for point in confirmed if point != AS_IT_IS]

    def _leaders(self, most: int) -> list[Point]:
        overall = self._board.contenders(_FINALISTS)
        return (
            [overall[0], *self._board.specialists(overall), *overall[1:]][:most] if overall else []
        )

    def _final_round(self, group: list[Point]) -> list[Point]:
        """Nothing is timed until the whole group has passed its tests."""
        out = self._board.out
        passed = [point for point in self._build(group, whole=True) if self._test(point)]
        if passed != group:
            return []
        for process in range(self._processes):
            # They take turns to go first, so that drift over the run favours none.
            for point in reversed(group) if process % 2 else group:
                if point not in out and not self._trials.retime(point, process, self._processes):
                    out.add(point)
        survivors = [point for point in group if point not in out]
        for point in survivors:
            self._trials.confirm(point)
        return survivors

    def _groups(self, points: list[Point]) -> list[list[Point]]:
        return [points] if self._trials.side_by_side else [[point] for point in points]

    def _build(
        self, points: Sequence[Point], whole: bool = False, within_s: float = math.inf
    ) -> list[Point]:
        outcomes = self._trials.build(points, whole, within_s)
        self._board.out.update(point for point, built in outcomes.items() if not built)
        return [point for point in points if outcomes.get(point)]

    def _time(self, point: Point) -> None:
        if times := self._trials.time(point, self._processes):
            self._board.add(point, times)
        else:
            self._board.out.add(point)

    def _test(self, point: Point) -> bool:
        if point not in self._tested:
            self._tested.add(point)
            with self._timing("test"):
                if not self._trials.test(point):
                    self._board.out.add(point)
        return point not in self._board.out

    @contextmanager
    def _timing(self, activity: str) -> Iterator[None]:
        began = self._spent_s()
        yield
        self._seconds.setdefault(activity, []).append(self._spent_s() - began)

    def _mean(self, activity: str) -> float:
        return fmean(self._seconds.get(activity, [0]))

    def _left_s(self) -> float:
        return self._budget_s - self._spent_s()

    def _is_overdrawn(self) -> bool:
        return self._left_s() < -_OVERDRAFT * self._budget_s

    def _finalist_s(self) -> float:
        process_s = self._mean("whole bench") or self._mean("point")
        return max(self._mean("build") + self._mean("test") + self._processes * process_s, 1e-3)

    def _finals_s(self) -> float:
        """At least one finalist and today's values, and more if a third of the budget allows."""
        each, compile_s = self._finalist_s(), self._mean("build") * (self._trials.at_once - 1)
        return compile_s + max(2 * each, min((_FINALISTS + 1) * each, self._budget_s / 3))

    def _has_time_for_one(self) -> bool:
        return self._left_s() - self._finals_s() > self._mean("point") + self._mean("build")

    def _for_survey_s(self) -> float:
        if self._board.tried and self._board.is_empty:  # there is nothing to keep time for
            return self._left_s()
        return (1 - _FOR_ROUNDS) * self._budget_s - self._spent_s() - self._finals_s()

    def _affordable(self, seconds: float) -> int:
        each = max(self._mean("build") + self._mean("point"), 1e-3)
        return int(max(0, min(seconds / each, self._proposals.size - len(self._board.tried))))

    def _foretell(self) -> None:
        tried, more = len(self._board.tried), self._affordable(self._for_survey_s())
        seconds = more * (self._mean("build") + self._mean("point"))
        seconds += _ROUNDS[0] * (tried + more) * self._mean("point") + self._finals_s()
        self._emit(Outlook(tried, tried + more, seconds))

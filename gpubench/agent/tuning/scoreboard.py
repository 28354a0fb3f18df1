"""The times that a search has seen, and which points they leave in the running."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, median

Point = tuple[str, ...]  # a value for each parameter
AS_IT_IS: Point = ()

_OVERALL = 0
# How much processes are taken to differ at least, until there are enough repeats to tell.
_ASSUMED_NOISE, _LEAST_REPEATS = 0.05, 4
# A point is dropped once it is this many standard deviations behind.
_CLEARLY = 2.5
# No verdict would tell points apart that are closer than this.
_ALIKE = 0.02


class Scoreboard:
    """Times are kept as logarithms, in columns: their mean, and then one for each criterion."""

    def __init__(self) -> None:
        self.out: set[Point] = set()
        self._rows: dict[Point, list[Sequence[float]]] = {}
        self._medians: dict[Point, list[float]] = {}

    def add(self, point: Point, times: Sequence[float]) -> None:
        logarithms = [math.log(time) for time in times]
        self._rows.setdefault(point, []).append([fmean(logarithms), *logarithms])
        self._medians[point] = [median(column) for column in zip(*self._rows[point])]

    @property
    def tried(self) -> set[Point]:
        return (self.out | self._rows.keys()) - {AS_IT_IS}

    @property
    def is_empty(self) -> bool:
        return not any(self._standing())

    def ranking(self, column: int = _OVERALL) -> list[Point]:
        return sorted(self._standing(), key=lambda point: self._score(point, column))

    @property
    def is_settled(self) -> bool:
        """Whether luck is too small to put a point ahead of one that is really faster."""
        looks = min((len(self._rows[point]) for point in self.ranking()[:1]), default=1)
        return _CLEARLY * self._noise(_OVERALL) / math.sqrt(looks) < _ALIKE / 2

    def contenders(self, most: int) -> list[Point]:
        """The fastest, and those that are not clearly slower."""
        ranking, noise = self.ranking()[:most], self._noise(_OVERALL)

        def is_close(point: Point) -> bool:
            doubt = noise * math.sqrt(1 / len(self._rows[point]) + 1 / len(self._rows[ranking[0]]))
            behind = self._score(point, _OVERALL) - self._score(ranking[0], _OVERALL)
            return behind <= max(_CLEARLY * doubt, _ALIKE)

        return list(filter(is_close, ranking))

    def specialists(self, beside: Sequence[Point]) -> list[Point]:
        """Those that lead in a criterion where all of `beside` lag, the largest lead first."""
        found: list[Point] = []
        columns = range(1, len(self._rows[beside[0]][0])) if beside else ()
        leaders = {column: self.ranking(column)[0] for column in columns}
        margins = {column: max(_ALIKE, self._noise(column)) for column in columns}

        def lead(column: int) -> float:
            others = min(self._score(point, column) for point in (*beside, *found))
            return others - self._score(leaders[column], column) - margins[column]

        while leaders and lead(column := max(leaders, key=lead)) > 0:
            found.append(leaders[column])
        return found

    def _standing(self) -> Iterator[Point]:
        return (point for point in self._rows if point != AS_IT_IS and point not in self.out)

    def _score(self, point: Point, column: int) -> float:
        return self._medians[point][column]

    def _noise(self, column: int) -> float:
        """The standard deviation between the processes of one point."""
        squares, repeats = 0.0, 0
        for rows in (rows for rows in self._rows.values() if len(rows) > 1):
            mean = fmean(row[column] for row in rows)
            squares += sum((row[column] - mean) ** 2 for row in rows)
            repeats += len(rows) - 1
        seen = math.sqrt(squares / max(repeats, 1))
        return seen if repeats >= _LEAST_REPEATS else max(seen, _ASSUMED_NOISE)

"""Builds the record of a search from its journal, by sorting its processes under their points."""

from pathlib import Path
from typing import Any

from gpubench.contract.journal import Finished
from gpubench.contract.kernels import Began, Ended
from gpubench.contract.tuning import (
    TODAY,
    Confirmed,
    PointBuilt,
    PointChosen,
    PointRuns,
    RankedBy,
    RuledOut,
)
from gpubench.results.record import Origin, PointRecord, Run, status_of
from gpubench.results.recorder import Recorder


class TuningRecorder:
    def __init__(self, origin: Origin, folder: Path) -> None:
        assert origin.run.tuning
        self._recorder, self._tuning = Recorder(origin, folder), origin.run.tuning
        points = (PointRecord(TODAY, {}), *self._tuning.points)
        self._points = {point.number: point for point in points}
        self._turn = PointRuns(TODAY, final=False)
        self._turns: dict[int, PointRuns] = {}  # by program

    def take(self, event: object) -> None:
        self._recorder.take(event)
        match event:
            case PointChosen(number, values):
                self._points.setdefault(number, PointRecord(number, values))
            case PointBuilt(number, kernels):
                self._update(number, kernels=kernels)
            case RuledOut(number, cause, reason, evidence):
                self._update(number, cause=cause, reason=reason, evidence=evidence)
            case Confirmed(number):
                self._update(number, confirmed=True)
            case RankedBy(criteria, rate_unit):
                self._tuning = self._tuning._replace(criteria=criteria, rate_unit=rate_unit)
            case PointRuns():
                self._turn = event
            case Began():
                self._turns[event.program] = self._turn
            case Ended(discarded=True):
                del self._turns[event.program]

    def result(self, finished: Finished) -> Run:
        """A point's failure is a row, and no failure of the run."""
        run = self._recorder.result(finished)
        (host,) = run.hosts
        (revision,) = host.revisions
        for (number, final), process in zip(self._turns.values(), revision.processes, strict=True):
            stage = "final" if final else "search"
            self._update(number, **{stage: (*getattr(self._points[number], stage), process)})
        return run._replace(
            status=status_of(finished.problem) if finished.problem else "passed",
            problem=finished.problem,
            hosts=(host._replace(revisions=(revision._replace(processes=()),)),),
            tuning=self._tuning._replace(points=tuple(self._points.values())),
        )

    def _update(self, number: int, **fields: Any) -> None:
        self._points[number] = self._points[number]._replace(**fields)

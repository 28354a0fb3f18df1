"""The figures that the plots of kernels show, whether they come from a run or a comparison."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpubench.results.comparison import Comparison
from gpubench.results.figures import figures, observations, rates, times
from gpubench.results.record import RevisionRecord
from gpubench.workflows.runs.report import Report


class Timing(NamedTuple):
    target: str
    case: str
    variant: str
    side: str  # A or B, a host's name, or empty where there is only one
    value: float | None  # microseconds, unless it has a `unit`
    warnings: tuple[str, ...] = ()  # without a value, why there is none
    spread: float | None = None
    limit_us: float | None = None  # to move its bytes at the card's peak bandwidth
    samples: Sequence[Sequence[float]] = ()  # by process
    unit: str = ""  # of a rate that comes without a time

    @property
    def name(self) -> str:
        return f"{self.variant} {self.side}".strip()


def timings(report: Report) -> list[Timing]:
    hosts = [host for shown in report.runs for host in shown.run.hosts if host.revisions]
    if report.comparison is None:
        return [
            timing
            for host in hosts
            for timing in _of_revision(host.revisions[0], host.name if len(hosts) > 1 else "")
        ]
    # Another tool's file names no target, and leaves only the comparison's rows to go by.
    if not any(row.target for row in report.comparison.rows):
        return list(_of_rows(report.comparison))
    if len(report.runs) == 2:
        sides = [shown.run.hosts[0].revisions[0] for shown in report.runs]
    else:  # the working tree comes first in its run, and is B
        sides = list(reversed(hosts[0].revisions))
    return [t for name, side in zip("AB", sides, strict=True) for t in _of_revision(side, name)]


def _of_revision(revision: RevisionRecord, side: str) -> Iterator[Timing]:
    for figure, seen in zip(figures(revision), observations(revision).values(), strict=True):
        timing = Timing(figure.target, figure.case, figure.name, side, figure.median_us)
        if not figure.cost:
            yield timing._replace(warnings=(f"{figure.status}: {figure.reason}",))
            continue
        timing = timing._replace(warnings=figure.warnings, spread=figure.spread)
        if figure.median_us:
            limit_us = figure.bandwidth_share and figure.median_us * figure.bandwidth_share
            yield timing._replace(limit_us=limit_us, samples=times(seen))
        else:
            unit = figure.rate_unit
            yield timing._replace(value=figure.rate, samples=rates(seen)[unit], unit=unit)


def _of_rows(comparison: Comparison) -> Iterator[Timing]:
    for row in comparison.rows:
        for side, time_us in (("A", row.a_us), ("B", row.b_us)):
            if time_us:
                yield Timing(row.target, row.case, row.variant, side, time_us, row.notes)

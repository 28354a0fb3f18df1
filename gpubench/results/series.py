"""Each figure of a server's setting, launch by launch and repeat by repeat."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpubench.contract.load import Measurement
from gpubench.results.load_figures import SATURATED, load_figures
from gpubench.results.record import Serving, Setting
from gpubench.results.statistics import Estimate, Processes, estimate

COMPARED = ("output_throughput", "median_ttft_ms", "median_tpot_ms", "p99_e2el_ms")
GOODPUT = "request_goodput"

_RATE = re.compile(r"throughput|goodput|per_s(ec(ond)?)?$|(^|[._])[tqr]ps$")
_TIME = re.compile(r"latency|duration|(^|[._])([mun]?s|seconds|time)$")


class Series(NamedTuple):
    """One figure of one setting. Each launch is a process, and each repeat in it a sample."""

    figure: str
    concurrency: int | None  # None for a figure of the user's command
    estimate: Estimate
    doubt: str = ""  # why it gets no verdict
    warnings: tuple[str, ...] = ()  # of any of its measurements
    values: Processes = ()

    @property
    def higher_is_better(self) -> bool | None:
        """By its name; None where that does not tell."""
        name = self.figure.lower()
        return True if _RATE.search(name) else False if _TIME.search(name) else None


def series(serving: Serving, setting: Setting) -> list[Series]:
    return [*_of_the_load(serving, setting), *_of_the_command(setting)]


def _of_the_load(serving: Serving, setting: Setting) -> Iterator[Series]:
    for level in serving.workload.concurrency:
        launches = [
            [load_figures(setting.name, [repeat], serving.workload) for repeat in launch]
            for launch in launches_at(setting, level)
        ]
        repeats = [repeat for launch in launches for repeat in launch]
        doubt = ""
        if any(repeat.failed for repeat in repeats):
            doubt = "requests failed"
        elif any(repeat.generator_busy > SATURATED for repeat in repeats):
            doubt = "the load generator may have been the limit"
        warnings = tuple(dict.fromkeys(text for repeat in repeats for text in repeat.warnings))
        for name in (*COMPARED, GOODPUT):
            values = [[v for r in rs if (v := getattr(r, name)) is not None] for rs in launches]
            if any(values):
                yield Series(name, level, estimate(values), doubt, warnings, values)


def _of_the_command(setting: Setting) -> Iterator[Series]:
    launches = [[a.figures for a in trial.attempts if not a.failure] for trial in setting.trials]
    for name in dict.fromkeys(name for launch in launches for each in launch for name in each):
        values = [[each[name] for each in launch if name in each] for launch in launches]
        yield Series(name, None, estimate(values), values=values)


def launches_at(setting: Setting, level: int) -> list[list[Measurement]]:
    return [[m for m in trial.measurements if m.concurrency == level] for trial in setting.trials]

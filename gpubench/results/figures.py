"""A revision's samples as figures: one row for each variant of each case, over all processes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gpubench.contract.kernels import REPORTED, ProgramStatus
from gpubench.contract.numbering import numbered
from gpubench.contract.units import GB_PER_S, TFLOP_PER_S
from gpubench.results.record import CaseRecord, ProcessRecord, RevisionRecord, VariantRecord
from gpubench.results.statistics import summarize

# A spread above this gets a warning.
_NOISY = 0.1


class Key(NamedTuple):
    target: str
    case: str
    variant: str
    program: str = ""  # set only where two programs of a target report the same case and variant


class Figure(NamedTuple):
    target: str
    case: str
    variant: str
    program: str
    params: dict[str, Any]
    status: ProgramStatus
    reason: str = ""
    baseline: bool = False
    on: str = ""
    median_us: float | None = None
    spread: float | None = None  # see statistics.Summary; None for a single sample
    speedup: float | None = None  # over the baseline of its case
    gb_per_s: float | None = None
    bandwidth_share: float | None = None  # of the card's peak
    tflop_per_s: float | None = None
    samples: int = 0
    processes: int = 0
    warnings: tuple[str, ...] = ()
    speedup_warnings: tuple[str, ...] = ()  # the baseline's, which the speed-up inherits
    checks: tuple[str, ...] = ()  # those that it passed in every process
    rate: float | None = None  # the first that it printed; without a time, it is judged by this
    rate_unit: str = ""
    rates: dict[str, float] = {}  # noqa: RUF012 - all that it printed, by unit

    @property
    def cost(self) -> float | None:
        """Lower is better, and in proportion to the time. None if it has no figure."""
        return self.median_us or (self.rate and 1 / self.rate)

    @property
    def name(self) -> str:
        """What tells it from the other figures of its case."""
        return self.variant + (f" ({self.program})" if self.program else "")


class Observation(NamedTuple):
    process: ProcessRecord
    case: CaseRecord
    variant: VariantRecord


def observations(revision: RevisionRecord) -> dict[Key, list[Observation]]:
    """In the order of the cases, so that a script's variants stand beside a program's."""
    grouped: dict[tuple[str, str], dict[str, list[Observation]]] = {}
    for process in revision.processes:
        for case in _cases(process) if process.kind == "bench" else ():
            variants = grouped.setdefault((process.target, case.name), {})
            for variant in case.variants:
                variants.setdefault(variant.name, []).append(Observation(process, case, variant))
    keyed: dict[Key, list[Observation]] = {}
    for (target, name), variants in grouped.items():
        for variant_name, seen in variants.items():
            ambiguous = len({each.process.name for each in seen}) > 1
            for each in seen:
                key = Key(target, name, variant_name, each.process.name if ambiguous else "")
                keyed.setdefault(key, []).append(each)
    return keyed


def _cases(process: ProcessRecord) -> list[CaseRecord]:
    """A program that reports one variant of a case twice has two cases of that name."""
    cases = []
    for case in process.cases:
        groups: list[list[VariantRecord]] = [[]]
        for variant in case.variants:
            if variant.judged and any(each.name == variant.name for each in groups[-1]):
                groups.append([])
            groups[-1].append(variant)
        cases += [case._replace(variants=tuple(group)) for group in groups]
    names = numbered([case.name for case in cases])
    return [case._replace(name=name) for case, name in zip(cases, names, strict=True)]


def figures(revision: RevisionRecord) -> list[Figure]:
    failures = [process for process in revision.processes if process.status == "failed"]
    rows = [_figure(key, seen, failures) for key, seen in observations(revision).items()]
    baselines: dict[tuple[str, ...], Figure] = {}
    for row in rows:
        if row.baseline:
            baselines.setdefault((row.target, row.case, row.program), row)
    return [_over(baselines.get((row.target, row.case, row.program)), row) for row in rows]


def _over(baseline: Figure | None, row: Figure) -> Figure:
    """Of the entries that are variants of one case, each takes itself for the baseline."""
    if baseline is None:
        return row
    row = row._replace(baseline=row is baseline)
    if not (speedup := time_ratio(baseline, row)):
        return row
    doubts = tuple(text for text in baseline.warnings if text not in row.warnings)
    return row._replace(speedup=speedup, speedup_warnings=doubts)


def time_ratio(a: Figure, b: Figure) -> float | None:
    """A's time over B's, which a rate that both have also gives."""
    if a.median_us and b.median_us:
        return a.median_us / b.median_us
    return next((b.rates[unit] / a.rates[unit] for unit in b.rates if unit in a.rates), None)


def times(seen: Sequence[Observation]) -> list[tuple[float, ...]]:
    """The samples of each process that has any."""
    return [each.variant.samples_us for each in seen if each.variant.samples_us]


def rates(seen: Sequence[Observation]) -> dict[str, list[tuple[float, ...]]]:
    """Likewise, by unit."""
    found: dict[str, list[tuple[float, ...]]] = {}
    for each in seen:
        for unit, samples in each.variant.rates.items():
            found.setdefault(unit, []).append(samples)
    return found


def _figure(key: Key, seen: Sequence[Observation], failures: Sequence[ProcessRecord]) -> Figure:
    process, case, variant = seen[0]
    row = Figure(*key, case.params, "skipped", variant.reason, variant.baseline, variant.on)
    # A check that fails in one process of five is a race: the other four prove nothing.
    if failed := next((each.variant for each in seen if each.variant.status == "failed"), None):
        return row._replace(status="failed", reason=failed.reason)
    mishaps = [each for each in failures if (each.kind, each.name) == ("bench", process.name)]
    # Likewise without the harness, where a process that fails as a whole is the only check.
    if mishaps and variant.method == REPORTED and not all(each.cases for each in mishaps):
        return row._replace(status="failed", reason=mishaps[0].reason)
    timed = [each for each in seen if each.variant.judged]
    if not timed:
        return row._replace(reason="checked, not timed") if variant.status == "passed" else row
    process, _, variant = timed[0]
    printed = {unit: summarize(samples) for unit, samples in rates(timed).items()}
    medians, unit = {unit: each.median for unit, each in printed.items()}, next(iter(printed), "")
    summary = summarize(times(timed)) if times(timed) else printed[unit]
    time_us = summary.median if times(timed) else None
    warnings = [text for each in timed for text in (*each.variant.warnings, *each.process.warnings)]
    mishaps += [each.process for each in timed if each.process.status != "passed"]
    warnings += [f"{each.name} did not end well: {each.reason}" for each in mishaps]
    if summary.spread > _NOISY:
        warnings.append(f"the spread is above {_NOISY:.0%}")
    gb_per_s = variant.bytes / time_us / 1e3 if variant.bytes and time_us else medians.get(GB_PER_S)
    tflop_per_s = variant.flops / time_us / 1e6 if variant.flops and time_us else None
    peak = process.peak_bytes_per_s if variant.on == "gpu" else None
    return row._replace(
        status="passed",
        reason="",
        median_us=time_us,
        spread=summary.spread if summary.samples > 1 else None,
        gb_per_s=gb_per_s,
        bandwidth_share=gb_per_s * 1e9 / peak if gb_per_s and peak else None,
        tflop_per_s=tflop_per_s or medians.get(TFLOP_PER_S),
        rate=medians.get(unit),
        rate_unit=unit,
        rates=medians,
        samples=summary.samples,
        processes=summary.processes,
        warnings=tuple(dict.fromkeys(warnings)),
        checks=tuple(c for c in variant.checks if all(c in each.variant.checks for each in timed)),
    )

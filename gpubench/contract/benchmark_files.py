"""Reads the JSON that nvbench and Google Benchmark write. Times become microseconds.

The laptop reads a file for a run's record or for `compare`, and the host to rank a search's points.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Optional, Union

from gpubench.contract.errors import BadInput
from gpubench.contract.kernels import REPORTED, SOLE_VARIANT, Delivered, selects
from gpubench.contract.numbering import numbered
from gpubench.contract.units import GB_PER_S, MICROSECONDS

BenchmarkTool = Literal["nvbench", "Google Benchmark"]
Json = dict[str, Any]

HOW_TO_WRITE = "write it with nvbench's `--json FILE` or Google Benchmark's `--benchmark_out=FILE`"
_THREW = "Unexpected error"  # nvbench records an exception, a CUDA error too, as a skip
_PLACE = ("family_index", "per_family_instance_index")
_FITS = ("BigO", "RMS")  # of a curve to a family of cases
_ITEMS_PER_S = "items/s"
_NOT_FINITE = ("none", "inf", "nan", "-nan")


class ImportedCase(NamedTuple):
    name: str
    status: Literal["passed", "failed", "skipped"]
    """Passed means timed: neither tool checks an output."""
    reason: str = ""
    samples_us: tuple[float, ...] = ()
    """Google Benchmark's repetitions, or else the one figure that the file gives."""
    spread: Optional[tuple[float, int]] = None
    """Of that one figure, if the file gives it: the relative deviation, and of how many values."""
    device: str = ""
    device_number: str = ""
    clock: str = ""
    """Which of the tool's measurements this is. Unlike ones do not compare."""
    rates: dict[str, tuple[float, ...]] = {}  # noqa: RUF012
    """The bandwidth and the items a second that the tool worked out, by unit."""
    peak_bytes_per_s: Optional[float] = None


class Imported(NamedTuple):
    tool: BenchmarkTool
    cases: tuple[ImportedCase, ...]
    host: str = ""


def parse(content: Union[bytes, str], source: str) -> Imported:
    """Tells the two formats apart by their content. `source` is for error messages."""
    document = _decode(content, source)
    if not isinstance(document, dict) or "benchmarks" not in document:
        what = "this is neither nvbench's nor Google Benchmark's JSON: it has no `benchmarks`"
        raise BadInput(what, where=source, fix=HOW_TO_WRITE)

    tool: BenchmarkTool = "Google Benchmark"
    try:
        benchmarks = _objects(document, "benchmarks")
        if any("states" in benchmark for benchmark in benchmarks):
            tool = "nvbench"
        cases = tuple(_nvbench(document) if tool == "nvbench" else _google(benchmarks))
    except ValueError as error:
        raise BadInput(f"bad {tool} results: {error}", where=source, fix=HOW_TO_WRITE) from None
    if not cases:
        raise BadInput("the file holds no benchmark", where=source, fix=HOW_TO_WRITE)
    names = numbered([case.name for case in cases])
    cases = tuple(case._replace(name=name) for case, name in zip(cases, names))
    context = document.get("context")
    host = context.get("host_name", "") if isinstance(context, dict) else ""
    return Imported(tool, cases, str(host))


def reports(delivered: Delivered, source: str) -> list[tuple[ImportedCase, Json]]:
    """Each case that is selected, with the result that the harness would have reported of it."""
    found = []
    for case in parse(delivered.content, source).cases:
        name = f"{delivered.case} {case.name}".strip()
        if not selects(delivered.cases, name):
            continue
        report: Json = {"event": "result", "case": name, "variant": delivered.variant}
        report.update(status=case.status, reason=case.reason, method=REPORTED)
        report.update(baseline=delivered.variant != SOLE_VARIANT, samples_us=list(case.samples_us))
        report.update(rates={unit: list(samples) for unit, samples in case.rates.items()})
        if case.peak_bytes_per_s:
            report.update(on="gpu")
        # A benchmark that the compiler has removed reads 0, and is no figure.
        if case.status == "passed" and not all(case.samples_us):
            report.update(status="skipped", reason="its time is 0")
        found.append((case, report))
    return found


def _decode(content: Union[bytes, str], source: str) -> object:
    if not content.strip():
        raise BadInput("the file is empty", where=source, fix=HOW_TO_WRITE)
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        where = f"{source}:{error.lineno}"
        raise BadInput(f"not valid JSON: {error.msg}", where=where, fix=HOW_TO_WRITE) from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"not valid JSON: {error}", where=source, fix=HOW_TO_WRITE) from None


def _nvbench(document: Json) -> Iterator[ImportedCase]:
    devices = {str(d.get("id")): str(d.get("name", "")) for d in _objects(document, "devices")}
    states = [
        (_text(benchmark, "name"), state)
        for benchmark in _objects(document, "benchmarks")
        for state in _objects(benchmark, "states")
    ]
    # With one device its number is left out, so that runs on different cards of a host compare.
    one_device = len({str(state.get("device")) for _, state in states}) == 1
    for benchmark, state in states:
        axes = _text(state, "name")
        name = f"{benchmark} {re.sub(r'^Device=[0-9]+ ?', '', axes) if one_device else axes}"
        case = _nvbench_state(name.strip(), state)
        number = str(state.get("device"))
        yield case._replace(device=devices.get(number, ""), device_number=number)


def _nvbench_state(name: str, state: Json) -> ImportedCase:
    if state.get("is_skipped"):
        reason = str(state.get("skip_reason") or "")
        return ImportedCase(name, "failed" if reason.startswith(_THREW) else "skipped", reason)
    values = {
        _text(summary, "tag"): datum.get("value")
        for summary in _objects(state, "summaries")
        for datum in _objects(summary, "data")
        if datum.get("name") == "value"
    }
    for measure, clock in (("nv/cold", "gpu"), ("nv/cpu_only", "cpu"), ("nv/batch", "gpu")):
        # The mean, which every version writes and to which the deviation belongs.
        prefix = f"{measure}/time/{clock}"
        if f"{prefix}/mean" not in values:
            continue
        time = _number(values, f"{prefix}/mean", name) * MICROSECONDS["s"]
        # Under five samples nvbench gives the deviation as infinite.
        spread = None
        if str(values.get(f"{prefix}/stdev/relative")).lower() not in _NOT_FINITE:
            deviation = _number(values, f"{prefix}/stdev/relative", name)
            spread = deviation, int(_number(values, f"{measure}/sample_size", name))
        bandwidth = f"{measure}/bw/global/bytes_per_second"
        rates = _rates([values], bandwidth, f"{measure}/bw/item_rate")
        share = _positive(values, f"{measure}/bw/global/utilization")
        peak = (_positive(values, bandwidth) / share or None) if share else None
        case = ImportedCase(name, "passed", samples_us=(time,), spread=spread, clock=prefix)
        return case._replace(rates=rates, peak_bytes_per_s=peak)
    return ImportedCase(name, "skipped", "the file has no time for it")


def _google(rows: list[Json]) -> Iterator[ImportedCase]:
    """Rows are repetitions of one case if they share its name and its place in the program.

    Before 1.5.4 a file gives no place, but has a case's repetitions next to each other.
    """
    runs: dict[tuple[tuple[float, ...], str], list[Json]] = {}
    stretch, previous = 0, ""
    for row in map(_with_run_name, rows):
        name = row["run_name"]
        stretch += name != previous or row.get("repetition_index") == 0
        previous = name
        place = tuple(_number(row, key, name) for key in _PLACE if key in row) or (stretch,)
        if row["aggregate_name"] not in _FITS:
            runs.setdefault((place, name), []).append(row)
    for place, name in sorted(runs):
        yield _google_run(name, runs[place, name])


def _with_run_name(row: Json) -> Json:
    """Before 1.5 only the end of its name tells an aggregate."""
    if "run_name" in row:
        return {"aggregate_name": "", **row, "run_name": _text(row, "run_name")}
    name, _, suffix = _text(row, "name").rpartition("_")
    if suffix in ("mean", "median", "stddev", *_FITS):
        return {**row, "run_name": name, "aggregate_name": suffix}
    return {"aggregate_name": "", **row, "run_name": row["name"]}


def _google_run(name: str, rows: list[Json]) -> ImportedCase:
    for row in rows:
        if row.get("error_occurred"):
            return ImportedCase(name, "failed", str(row.get("error_message") or ""))
        if row.get("skipped"):
            return ImportedCase(name, "skipped", str(row.get("skip_message") or ""))

    def time(row: Json) -> float:
        unit = str(row.get("time_unit", "ns"))
        if unit not in MICROSECONDS:
            raise ValueError(f"{name} has the unknown time unit {unit!r}")
        return _number(row, "real_time", name) * MICROSECONDS[unit]

    def rates(rows: list[Json]) -> dict[str, tuple[float, ...]]:
        return _rates(rows, "bytes_per_second", "items_per_second")

    if repetitions := [row for row in rows if not row.get("aggregate_name")]:
        samples = tuple(map(time, repetitions))
        return ImportedCase(name, "passed", samples_us=samples, rates=rates(repetitions))

    # --benchmark_report_aggregates_only. An aggregate's `iterations` counts the repetitions.
    aggregates = {str(row["aggregate_name"]): row for row in rows}
    centre = aggregates.get("median") or aggregates.get("mean")
    if not centre:
        return ImportedCase(name, "skipped", "the file has no time for it")
    figure, spread = time(centre), None
    if figure and (deviation := aggregates.get("stddev")):
        spread = time(deviation) / figure, int(_number(deviation, "iterations", name))
    return ImportedCase(name, "passed", "", (figure,), spread, rates=rates([centre]))


def _rates(rows: list[Json], bytes_key: str, items_key: str) -> dict[str, tuple[float, ...]]:
    found = {
        GB_PER_S: tuple(_positive(row, bytes_key) / 1e9 for row in rows),
        _ITEMS_PER_S: tuple(_positive(row, items_key) for row in rows),
    }
    return {unit: samples for unit, samples in found.items() if all(samples)}


def _positive(parent: Json, key: str) -> float:
    """0 for what is missing or infinite, which does not spoil the time beside it."""
    with suppress(ValueError):
        return _number(parent, key, "")
    return 0.0


def _objects(parent: Json, key: str) -> list[Json]:
    """nvbench writes null for an empty list."""
    items = parent.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ValueError(f"`{key}` is not a list of objects")
    return items


def _text(parent: Json, key: str) -> str:
    value = parent.get(key)
    if not isinstance(value, str):
        raise ValueError(f"an entry has no `{key}`")
    return value


def _number(parent: Json, key: str, owner: str) -> float:
    """nvbench writes its numbers as strings."""
    if key not in parent:
        raise ValueError(f"{owner} has no `{key}`")
    try:
        number = float(str(parent[key]))
    except ValueError:
        number = math.nan
    if not 0 <= number < 1e100:
        raise ValueError(f"`{key}` of {owner} is {parent[key]!r}, not a number from 0 up")
    return number

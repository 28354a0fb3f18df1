"""Results as CSV: one header, one row a figure, and numbers unrounded.

The columns are the fields of the result's own rows, under the names that --json gives them. A
spreadsheet is sorted and filtered, so each row also carries the warnings of its whole run.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gpubench.render.serving import caveats
from gpubench.render.terminal import printable
from gpubench.results.comparison import Comparison
from gpubench.results.kernel_shares import KernelShare
from gpubench.results.record import HostRecord, ProcessRecord, Serving
from gpubench.results.serving import Findings
from gpubench.results.verdicts import WRONG_SESSIONS, Against
from gpubench.workflows.runs.browse import RunWithFigures

Record = dict[str, object]

# Where lists are separated by semicolons, a spreadsheet starts a cell after each of those too.
_FORMULA = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[-=+@\uff0b\uff0d\uff1d\uff20])""")


def of_run(shown: RunWithFigures) -> str:
    run = shown.run
    doubts = [f"the run ended as {run.ending}"] if run.problem else []
    rows: Iterable[Record] = ()
    if run.serving and shown.serving:
        rows = _of_a_server(run.serving, shown.serving)
        doubts += caveats(run.serving, shown.serving)
    if shown.tuning:
        points = filter(None, (shown.tuning.today, *shown.tuning.points))
        rows = (point._asdict() | {"rate_unit": shown.tuning.rate_unit} for point in points)
    records = [
        *(_framed(run.hosts[0], row, doubts) for row in rows),
        *(_framed(host, row, doubts) for host, row in _of_kernels(shown)),
    ] or [_framed(host, {"status": run.status}, doubts) for host in run.hosts]
    return _csv([{"run": run.id, **record} for record in records])


def of_comparison(comparison: Comparison) -> str:
    sides = {"a": comparison.a, "b": comparison.b}
    doubts = {"confidence": comparison.confidence, "warnings": comparison.warnings}
    return _csv(
        [
            {**sides, **row._asdict(), "notes": row.notes + comparison.notes, **doubts}
            for row in comparison.rows
        ]
    )


def _framed(host: HostRecord, row: Record, doubts: Iterable[str]) -> Record:
    own = row.get("warnings")
    warnings = dict.fromkeys((*(own if isinstance(own, tuple) else ()), *host.warnings, *doubts))
    return {"host": host.name, **row, "warnings": tuple(warnings)}


def _of_kernels(shown: RunWithFigures) -> Iterator[tuple[HostRecord, Record]]:
    tables = iter(shown.tables)
    for host in shown.run.hosts:
        card = {"gpu": host.gpu.name if host.gpu else "", "shared": host.shared}
        for revision in host.revisions:
            code = {"revision": revision.label, "commit": revision.commit}
            place = {**card, **code, "uncommitted": bool(revision.diff)}
            figures = next(tables).rows
            yield from ((host, {**place, **figure._asdict()}) for figure in figures)
            for process in revision.processes:
                if not figures or process.status == "failed":
                    yield host, {**place, **_of_a_program(process)}


def _of_a_program(process: ProcessRecord) -> Record:
    fields = _fields(process, "status", "reason", "warnings")
    return {"target": process.target, "program": process.name, **fields}


def _of_a_server(serving: Serving, found: Findings) -> Iterator[Record]:
    if serving.traces:
        doubts = tuple(text for level in found.levels for text in level.warnings)
        yield from ({**_of_a_kernel(k, found), "warnings": doubts} for k in found.kernels)
        return
    for variant in found.variants:
        state = {"server": serving.server, "variant": variant.name}
        opening = {**state, **_fields(variant, "rounds", "startup_s")}
        opening["problem"] = variant.problem and variant.problem.what
        ratios = [each for each in found.ratios if each.variant == variant.name]
        if serving.command:
            opening |= _fields(variant, "passes", "failures")
            rows = [_fields(each, *Against._fields[1:]) for each in ratios]
            rows += [
                {"figure": each.figure, "value_when_failed": each.value}
                for each in found.failed_figures
                if each.variant == variant.name
            ]
        else:
            rows = [
                level._asdict()
                | {"failures": tuple(f"{each.requests} × {each.error}" for each in level.failures)}
                | dict(_ratios(ratios, level.max_concurrency))
                | dict(_sessions(found, level.variant, level.max_concurrency))
                for level in found.levels
                if level.variant == variant.name
            ]
        yield from ({**opening, **row} for row in rows or [{}])


def _of_a_kernel(kernel: KernelShare, found: Findings) -> Record:
    row = _fields(kernel, "name", "share", "calls", "total_us")
    for phase in found.phases:
        row[f"{phase.name}_us"] = sum(k.total_us for k in phase.kernels if k.name == kernel.name)
    origin = next((each for each in kernel.origins if not each.in_graph), None)
    return row | (_fields(origin, "operator", "shapes", "source") if origin else {})


def _ratios(ratios: Iterable[Against], concurrency: int) -> Iterator[tuple[str, object]]:
    for each in (each for each in ratios if each.concurrency == concurrency):
        if each.figure == WRONG_SESSIONS:
            yield "sessions_verdict", each.verdict
            continue
        for name, value in _fields(each, "ratio", "low", "high", "verdict", "doubt").items():
            yield f"{each.figure}_{name}", value


def _sessions(found: Findings, variant: str, concurrency: int) -> Iterator[tuple[str, object]]:
    for each in (each for each in found.checks if each[:2] == (variant, concurrency)):
        for prefix, tally in (("sessions", each.loaded), ("alone", each.alone)):
            if tally:
                counts = _fields(tally, "asked", "wrong", "rate", "low", "high") | tally.kinds
                yield from ((f"{prefix}_{name}", value) for name, value in counts.items())


def _fields(row: NamedTuple, *names: str) -> Record:
    return {name: getattr(row, name) for name in names}


def _csv(records: Sequence[Record]) -> str:
    text = io.StringIO()
    names = dict.fromkeys(name for record in records for name in record)
    writer = csv.DictWriter(text, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: cell(value) for name, value in each.items()} for each in records)
    return text.getvalue().removesuffix("\n")


def cell(value: object) -> str:
    """An apostrophe goes before text that a spreadsheet would compute."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            return repr(value)
        case dict():
            return cell(" ".join(f"{name}={item}" for name, item in value.items()))
        case tuple():
            return cell(" | ".join(value))
        case _:
            return _FORMULA.sub("'", " ".join(printable(str(value)).split()))

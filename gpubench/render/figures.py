"""A bench's figures: for one host, or for several side by side."""

from collections import Counter
from collections.abc import Mapping, Sequence

from gpubench.contract.kernels import SOLE_VARIANT
from gpubench.contract.units import GB_PER_S, TFLOP_PER_S
from gpubench.render import words
from gpubench.render.footnotes import Footnotes
from gpubench.render.tables import Cell, once, table
from gpubench.render.terminal import Drawing
from gpubench.results.figures import Figure
from gpubench.results.record import HostRecord

_HEADINGS = (
    *("case", "variant", ">time µs", ">spread", ">speed-up"),
    *(">GB/s", ">of peak", ">TFLOP/s"),
)


def card(host: HostRecord) -> str:
    if host.gpu is None:
        return "no GPU"
    return f"{host.gpu.name}, shared" if host.shared else host.gpu.name


def row_names(rows: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Each row's case, once, and its variant, unless its case has just one that has no name."""
    sizes = Counter(case for case, _ in rows)
    variants = (
        "" if name == SOLE_VARIANT and case and sizes[case] == 1 else name for case, name in rows
    )
    return list(zip(once([case for case, _ in rows]), variants, strict=True))


def draw(rows: Sequence[Figure]) -> Drawing:
    notes = Footnotes()
    contested = {row.case for row in rows if row.speedup and not row.baseline}
    own_units = (unit for row in rows for unit in row.rates if unit not in (GB_PER_S, TFLOP_PER_S))
    units = list(dict.fromkeys(own_units))
    yield table(
        (*_HEADINGS, *(f">{unit}" for unit in units), "note"),
        [
            (
                *names,
                *_time(row),
                _speedup(row, notes) if row.case in contested else "",
                words.significant(row.gb_per_s),
                _share(row.bandwidth_share),
                words.significant(row.tflop_per_s),
                *(words.significant(row.rates.get(unit)) for unit in units),
                _note(row, notes),
            )
            for names, row in zip(_names(rows), rows, strict=True)
        ],
    )
    yield from notes.lines()


def checks(rows: Sequence[Figure]) -> Drawing:
    for passed in dict.fromkeys(row.checks for row in rows if row.checks):
        names = dict.fromkeys(row.name for row in rows if row.checks == passed)
        yield f"checks passed by {words.some(list(names))}: {', '.join(passed)}"


def draw_side_by_side(hosts: Mapping[str, Sequence[Figure]]) -> Drawing:
    notes = Footnotes()
    columns = [{row[:4]: row for row in rows} for rows in hosts.values()]
    merged = {key: row for column in columns for key, row in column.items()}
    cases = list(dict.fromkeys(row.case for row in merged.values()))
    rows = sorted(merged.values(), key=lambda row: cases.index(row.case))

    def cells(row: Figure | None) -> tuple[Cell, ...]:
        if row is None:
            return "", "", "", ""
        time, spread = _time(row)
        rate = f"{words.significant(row.rate)} {row.rate_unit}" if row.rate and not time else ""
        return time, rate, spread, _note(row, notes)

    headings = ((f">{host} µs", f">{host}", ">spread", "note") for host in hosts)
    yield table(
        ["case", "variant", *(heading for own in headings for heading in own)],
        [
            [*names, *(cell for column in columns for cell in cells(column.get(row[:4])))]
            for names, row in zip(_names(rows), rows, strict=True)
        ],
    )
    yield from notes.lines()


def _names(rows: Sequence[Figure]) -> list[tuple[str, str]]:
    return row_names([(row.case, row.name) for row in rows])


def _time(row: Figure) -> tuple[str, str]:
    return words.significant(row.median_us), "" if row.spread is None else f"±{row.spread:.1%}"


def _share(share: float | None) -> str:
    if share is None:
        return ""
    return "<1%" if share < 0.01 else f"{share:.0%}"


def _speedup(row: Figure, notes: Footnotes) -> Cell:
    if row.speedup is None:
        return ""
    if row.baseline:
        return "baseline", "dim"
    marks = notes.marks(row.speedup_warnings)
    return f"{marks} {words.significant(row.speedup)}×".lstrip(), "yellow" if marks else ""


def _note(row: Figure, notes: Footnotes) -> Cell:
    if row.status == "passed":
        return notes.marks(row.warnings), "yellow"
    marks = notes.marks([row.reason or "no reason given"])
    return f"{row.status} {marks}", "red" if row.status == "failed" else "yellow"

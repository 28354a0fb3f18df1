"""Reads figures from what a bench without the harness prints, by its entry's `rows`.

The host reads a program's output with this, and the laptop a stored log.
See docs/reference/existing-benchmarks.md.
"""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple, Optional

from gpubench.contract import units
from gpubench.contract.build import Expression, Program
from gpubench.contract.kernels import SOLE_VARIANT

TIME = "µs"  # among the units of a row's figures

# 1,234 alone is left out: where the decimal mark is a comma, that is a thousand times less.
_THOUSANDS = re.compile(r"\d{1,3}(?:(?:,\d{3})+\.\d*|(?:,\d{3}){2,})")
_NUMBER = re.compile(r"(?:(?<![^\s=:(])-)?(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?:[eE][+-]?\d+)?")
_WITH_COMMAS = re.compile(r"(?<![\d.,])(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+,\d+)(?![.,]?\d)")


class PrintedRow(NamedTuple):
    line: int
    case: str
    variant: str
    figures: dict[str, float]  # by unit


def figure_groups(groups: Iterable[str]) -> list[str]:
    """`time` and `rate`, or else several of them that name their variants, as in `time_naive`."""
    names = [name for name in groups if name != "rate_unit"]
    plain = [name for name in names if name in ("time", "rate")]
    return plain or [name for name in names if name.startswith(("time_", "rate_"))]


def name_groups(groups: Iterable[str]) -> list[str]:
    return [name for name in groups if name in ("case", "variant") or name.startswith("case_")]


class OutputCheck:
    """An entry's `fail` and `pass`."""

    def __init__(self, program: Program) -> None:
        self._program, self._passed = program, not program.passes
        self.fault = ""

    def read(self, line: str) -> None:
        if self._program.fail and not self.fault and re.search(self._program.fail, line):
            self.fault = f"its output matches `fail`: {line.strip()[:500]}"
        self._passed = self._passed or re.search(self._program.passes, line) is not None

    @property
    def lack(self) -> str:
        """For when the output is over."""
        return (
            "" if self._passed else f"no line of its output matches `pass`: {self._program.passes}"
        )


class RowReader:
    def __init__(self, program: Program, name: str = "") -> None:
        """`name` is that of this run of it, which ends with the file that `each` gave it."""
        self._program, self._argument = program, name.removeprefix(program.name).strip()
        self._patterns = [(each, re.compile(each.match)) for each in program.expressions]
        self._line = 0
        self._heading: dict[str, str] = {}  # the names that earlier lines gave
        self._open: dict[str, tuple[dict[str, str], PrintedRow]] = {}  # they may get more figures
        self.rows: list[PrintedRow] = []
        self.unused = {each.match for each in program.expressions}
        self.fault = ""

    def read(self, line: str) -> None:
        self._line += 1
        found = [(each, m) for each, pattern in self._patterns for m in pattern.finditer(line)]
        with_figures = []
        for expression, match in sorted(found, key=lambda pair: pair[1].start()):
            self.unused.discard(expression.match)
            groups = {name: text for name, text in match.groupdict().items() if text}
            names = {name: groups[name] for name in name_groups(groups)}
            figures = [name for name in figure_groups(match.re.groupindex) if name in groups]
            if figures:
                groups.update((name, self._whole_number(match, name)) for name in figures)
                with_figures.append((expression, groups, names, figures))
            elif names:
                self._heading.update(names)
                self._open.clear()
            elif figure_groups(match.re.groupindex):
                self.fault = self.fault or f"`rows` found no positive time in: {line.strip()[:500]}"
        for expression, groups, names, figures in with_figures:
            try:
                for group in figures:
                    if figure := _figure(expression, groups, group):
                        self._add(names, group.partition("_")[2] or expression.variant, *figure)
            except ValueError as error:
                self.fault = self.fault or f"`rows` found {error} in: {line.strip()[:500]}"

    def samples(self) -> dict[tuple[str, str], dict[str, list[float]]]:
        """By case and variant, and then by unit. Rows of one name are samples of one figure."""
        found: dict[tuple[str, str], dict[str, list[float]]] = {}
        for row in self.rows:
            for unit, value in row.figures.items():
                found.setdefault((row.case, row.variant), {}).setdefault(unit, []).append(value)
        return found

    @property
    def lack(self) -> str:
        """For when the output is over."""
        if self.rows or not self._patterns:
            return ""
        barren = (
            each.match for each, pattern in self._patterns if figure_groups(pattern.groupindex)
        )
        return f"no line of its output matches `rows`: {' or '.join(barren)}"

    def _whole_number(self, match: re.Match[str], group: str) -> str:
        """`[\\d.]+ ms` finds 01 in `8.2e+01 ms`, and 234.5 in `1,234.5 ms`."""
        line, (start, end) = match.string, match.span(group)
        for number in _WITH_COMMAS.finditer(line):
            cut = line[number.start() : match.start()] + line[match.end() : number.end()]
            if number.start() <= start and end <= number.end() and "," in cut:
                what = f"`rows` took {match[group]} out of {number[0]}, and needs the comma in it"
                self.fault = self.fault or f"{what}: {line.strip()[:500]}"
        for number in _NUMBER.finditer(line):
            # A dash that the expression itself names is no sign.
            first = number.start() + (number[0][0] == "-" and number.start() >= match.start())
            if number.start() <= start and end <= number.end():
                return line[min(first, start) : number.end()]
        return match[group]

    def _add(self, names: dict[str, str], label: str, unit: str, value: float) -> None:
        """A figure joins the latest row, if it is of another unit and names nothing else."""
        known, row = self._open.get(label, ({}, None))
        if row and unit not in row.figures and names.items() <= known.items():
            row.figures[unit] = value
            return
        known = {**self._heading, **names}
        variant = " ".join(filter(None, [self._program.variant, known.get("variant"), label]))
        case = self._case(known)
        self.rows.append(PrintedRow(self._line, case, variant or SOLE_VARIANT, {unit: value}))
        self._open[label] = known, self.rows[-1]

    def _case(self, names: dict[str, str]) -> str:
        program = self._program
        words = list(filter(None, [program.case, *self._printed_case(names)]))
        if not (words or program.variant):
            return program.name
        # The entry's own name would keep it apart from the entries that are its other variants.
        file = program.binary.partition("/")[2] or PurePosixPath(program.script).stem
        which = [file if program.one_of_many else "", self._argument if program.variant else ""]
        return " ".join(filter(None, [*which, *words])) or program.name.partition("/")[0]

    def _printed_case(self, names: dict[str, str]) -> Iterator[str]:
        groups = (name for _, pattern in self._patterns for name in name_groups(pattern.groupindex))
        for group in dict.fromkeys(groups):
            if group != "variant" and group in names:
                yield names[group] if group == "case" else f"{group[5:]}={names[group].strip()}"


def _figure(
    expression: Expression, groups: dict[str, str], group: str
) -> Optional[tuple[str, float]]:
    """Its unit and value. Beside a time, a rate that cannot be read is only left out."""
    kind, number = group[:4], _number(groups[group])
    unit = groups.get("unit", expression.unit)
    if kind == "time":
        scale = units.microseconds(unit)
        known = (TIME, scale) if scale else None
    else:
        beside_a_time = "time" + group[4:] in groups
        unit = groups.get("rate_unit") or expression.rate_unit or ("" if beside_a_time else unit)
        known = units.rate(unit) if unit else ("rate", 1.0)
        if beside_a_time and not 0 < number < math.inf:
            return None
    if known is None:
        raise ValueError(f"{unit!r}, which is no unit of a {kind},")
    if not 0 < number < math.inf:
        doubt = ", and a comma that may be a decimal mark," if "," in groups[group] else ""
        raise ValueError(f"no positive {kind}{doubt}")
    return known[0], number * known[1]


def _number(text: str) -> float:
    text = text.strip().removesuffix(".")  # the end of a sentence
    try:
        return float(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text)
    except ValueError:
        return math.nan

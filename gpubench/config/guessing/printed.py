"""An expression for `rows`, from the statements with which sources print their times."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*)"')
_F_STRING = re.compile(r"""\bf(["'])((?:(?!\1)[^\\\n]|\\.)*)\1""")
_STREAM = re.compile(r'\bcout\s*<<((?:"(?:[^"\\\n]|\\.)*"|[^";])*);')
_OPERAND = re.compile(r'(?:"(?:[^"\\\n]|\\.)*"|(?!<<)[^"])+')
_MANIPULATOR = re.compile(r"(std::)?(set\w+\(.*|fixed|scientific|left|right|flush)$")

_TIME = re.compile(r"%[\d.]*l?[fge](\)? ?)(ns|us|ms|s)\b")
_CONVERSION = re.compile(r"%[-\d.]*[lzh]*[a-z]")
_LABELLED_NUMBER = re.compile(r"\w+\W*%\d*[lzh]*[diu]\)?")
_LABEL = re.compile(r"([A-Za-z]\w*)[ :=(]*$")
_NUMBER = r"[\d.e+-]+"
_ANY_ROW = (rf"(?P<case>.*) (?P<time>{_NUMBER}) ms", "ms")


def rows_in(texts: Iterable[str]) -> dict[str, str]:
    """A bench entry's keys, for the line with a time that most of these sources print."""
    lines = (line for text in texts for each in _formats(text) for line in each.split("\\n"))
    rows = Counter(_rows(line) for line in lines if _TIME.search(line))
    expression, unit = max(rows, key=rows.__getitem__, default=_ANY_ROW)
    return {"rows": expression, "unit": unit}


def _formats(text: str) -> Iterator[str]:
    """Each as printf would have it."""
    yield from _STRING.findall(re.sub(r'"\s+"', "", text))
    yield from (re.sub(r"\{[^{}]*\}", "%g", found[2]) for found in _F_STRING.finditer(text))
    for statement in _STREAM.findall(text):
        operands = (each.strip("< \t\n") for each in _OPERAND.findall(statement))
        yield "".join(map(_as_format, operands))


def _as_format(operand: str) -> str:
    if operand.startswith('"'):
        return "".join(_STRING.findall(operand))
    if operand.endswith(("endl", r"'\n'")):
        return "\\n"
    return "" if not operand or _MANIPULATOR.match(operand) else "%g"


def _rows(line: str) -> tuple[str, str]:
    """The case is what is printed before the time, or else the first whole number after it."""
    times = [*_TIME.finditer(line)]
    first, unit = times[0], times[0][2]
    labels = [found[1] for each in times if (found := _LABEL.search(line[: each.start()]))]
    # Several times on a line are variants, if each has a name of its own.
    several = len(set(labels)) == len(times) > 1 and all(each[2] == unit for each in times)
    groups = [f"time_{label}" for label in labels] if several else ["time"]

    cut = max((each.end() for each in _CONVERSION.finditer(line[: first.start()])), default=0)
    cut += line[cut:].startswith(")")
    figures, end = "", cut
    for group, time in zip(groups, times, strict=False):
        label = _matching(line[end : time.start()]).rstrip()
        figures += f"{label} *(?P<{group}>{_NUMBER}){_matching(time[1])}{unit}"
        end = time.end()
    if cut:
        return f"(?P<case>{_matching(line[:cut])}){figures}", unit
    later = _LABELLED_NUMBER.search(line, end)
    return figures + (f".*(?P<case>{_matching(later[0])})" if later else ""), unit


def _matching(text: str) -> str:
    """The expression for a part of a format."""
    *labels, rest = (re.sub(r"([][().*+?|^${}])", r"\\\1", t) for t in _CONVERSION.split(text))
    return "".join(rf"{label.rstrip()} *\S+" for label in labels) + rest

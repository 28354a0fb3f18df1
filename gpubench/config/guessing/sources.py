"""A project's files, and what can be read off its sources."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path, PurePosixPath

_OTHERS = {"third_party", "thirdparty", "3rdparty", "external", "extern", "vendor", "deps", "_deps"}
_OTHERS |= {"site-packages", "node_modules", "CMakeFiles"}
_INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)', re.M)
_LIBRARY_HEADER = re.compile(r"(cublasLt|cublas|cudnn|cufft|curand|cusparse|nccl|nvrtc)(_v2)?\.h")
_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*)"')
_PRINTED_TIME = re.compile(r"(.*?)%[\d.]*l?[fg](\)? ?)(ns|us|ms|s)\b(.*)")
_CONVERSION = re.compile(r"%[-\d.]*[lzh]*[a-z]")
_LABELLED_NUMBER = re.compile(r"\w+\W*%\d*[lzh]*[diu]\)?")
_ANY_ROW = (r"(?P<case>.*) (?P<time>[\d.]+) ms", "ms")


class Sources:
    """Without other people's code, which a project may carry along."""

    def __init__(self, root: Path, files: Collection[str]) -> None:
        self.root, self._all = root, files
        self.paths = sorted(path for path in files if _OTHERS.isdisjoint(path.split("/")))
        self.text = cache(self._read)

    def named(self, *patterns: str, below: str = ".") -> list[str]:
        found = (path for path in self.paths if within(path, below))
        return [path for path in found if any(map(PurePosixPath(path).match, patterns))]

    def folders_with(self, name: str, sign: str) -> list[str]:
        """The outermost that have a file of this name, in which the expression is found."""
        files = (p for p in self.named(name) if re.search(sign, self.text(p), re.I | re.M))
        return outermost(folder_of(path) for path in files)

    def included_by(self, paths: Iterable[str]) -> set[str]:
        """The names that they include, also through headers beside them."""
        names, pending, seen = set(), list(paths), set()
        while pending:
            seen.add(path := pending.pop())
            for name in _INCLUDE.findall(self.text(path)):
                names.add(name)
                beside = posixpath.normpath(posixpath.join(folder_of(path), name))
                pending += [beside] if beside in self._all and beside not in seen else []
        return names

    def libraries_of(self, paths: Iterable[str]) -> set[str]:
        found = map(_LIBRARY_HEADER.fullmatch, self.included_by(paths))
        return {header[1] for header in found if header}

    def rows_of(self, paths: Iterable[str]) -> dict[str, str]:
        """A bench entry's keys, from the printf of a time that most of these files have."""
        formats = (_STRING.findall(re.sub(r'"\s+"', "", self.text(path))) for path in paths)
        lines = (line for each in formats for text in each for line in text.split("\\n"))
        rows = Counter(_rows(found) for found in map(_PRINTED_TIME.fullmatch, lines) if found)
        expression, unit = max(rows, key=rows.__getitem__, default=_ANY_ROW)
        return {"rows": expression, "unit": unit}

    def _read(self, path: str) -> str:
        return (self.root / path).read_text(errors="replace")


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def within(path: str, folder: str) -> bool:
    return folder == "." or f"{path}/".startswith(f"{folder}/")


def outermost(folders: Iterable[str]) -> list[str]:
    every = sorted(set(folders))
    return [each for each in every if not any(within(each, o) for o in every if o != each)]


def _rows(printed: re.Match[str]) -> tuple[str, str]:
    """The case is what is printed before the time, or else the first whole number after it."""
    before, gap, unit, after = printed.groups()
    cut = max((each.end() for each in _CONVERSION.finditer(before)), default=0)
    cut += before[cut:].startswith(")")
    time = rf"{_matching(before[cut:]).rstrip()} *(?P<time>[\d.]+){_matching(gap)}{unit}"
    if cut:
        return f"(?P<case>{_matching(before[:cut])}){time}", unit
    later = _LABELLED_NUMBER.search(after)
    return time + (f".*(?P<case>{_matching(later[0])})" if later else ""), unit


def _matching(text: str) -> str:
    """The expression for a part of a format."""
    *labels, rest = (re.sub(r"([][().*+?|^${}])", r"\\\1", t) for t in _CONVERSION.split(text))
    return "".join(rf"{label.rstrip()} *\S+" for label in labels) + rest

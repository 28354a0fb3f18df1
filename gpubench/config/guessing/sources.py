"""A project's files, and what can be read off its sources."""

import posixpath
import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path, PurePosixPath

from gpubench.config.guessing.printed import rows_in

_OTHERS = {"third_party", "thirdparty", "3rdparty", "external", "extern", "vendor", "deps", "_deps"}
_OTHERS |= {"site-packages", "node_modules", "CMakeFiles"}
_INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)', re.M)
_LIBRARY_HEADER = re.compile(r"(cublasLt|cublas|cudnn|cufft|curand|cusparse|nccl|nvrtc)(_v2)?\.h")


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

    def rows_of(self, paths: Collection[str]) -> dict[str, str]:
        """A bench entry's keys, from what these files print, and the headers that they include."""
        names = {posixpath.basename(name) for name in self.included_by(paths)}
        headers = (path for path in self.paths if posixpath.basename(path) in names)
        return rows_in(map(self.text, dict.fromkeys([*paths, *headers])))

    def _read(self, path: str) -> str:
        return (self.root / path).read_text(errors="replace")


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def within(path: str, folder: str) -> bool:
    return folder == "." or f"{path}/".startswith(f"{folder}/")


def outermost(folders: Iterable[str]) -> list[str]:
    every = sorted(set(folders))
    return [each for each in every if not any(within(each, o) for o in every if o != each)]

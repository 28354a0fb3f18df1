"""Git's rules for which files to leave out."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from gpubench.config import wildmatch

_TRAILING_SPACES = re.compile(rb"(\\.)| +\Z", re.DOTALL)


class Rules:
    """The patterns of one file.

    They see a path of the project with `outer` put before it, or its first `inner` characters cut.
    """

    def __init__(
        self, lines: Iterable[str], outer: str = "", inner: int = 0, any_case: bool = False
    ) -> None:
        self._outer, self._inner = outer, inner
        rules = [rule for line in lines if (rule := _translate(os.fsencode(line)))]
        rules.reverse()  # the last one wins
        self._folders = _Matcher([(regex, excludes) for regex, excludes, _ in rules], any_case)
        self._files = _Matcher(
            [(regex, excludes) for regex, excludes, only in rules if not only], any_case
        )

    @classmethod
    def read(cls, path: Path, outer: str = "", inner: int = 0, any_case: bool = False) -> "Rules":
        text = os.fsdecode(path.read_bytes()).removeprefix("\ufeff")
        return cls(text.replace("\r\n", "\n").split("\n"), outer, inner, any_case)

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """Whether it is excluded, or None if no pattern speaks of it."""
        matcher = self._folders if is_folder else self._files
        return matcher.verdict(self._outer + path[self._inner :])


class _Matcher:
    """One expression for all the patterns, since a tree has thousands of files."""

    def __init__(self, rules: Sequence[tuple[bytes, bool]], any_case: bool) -> None:
        self._excludes = [excludes for _, excludes in rules]
        either = b"|".join(b"(%b)" % regex for regex, _ in rules)
        self._regex = re.compile(either, re.DOTALL | (re.IGNORECASE if any_case else 0))

    def verdict(self, path: str) -> bool | None:
        if not self._excludes:
            return None
        match = self._regex.fullmatch(os.fsencode(path))
        return self._excludes[match.lastindex - 1] if match and match.lastindex else None


def _translate(line: bytes) -> tuple[bytes, bool, bool] | None:
    """Its expression, whether it excludes, and whether it applies to folders only."""
    line = _TRAILING_SPACES.sub(rb"\1", line)
    if not line or line.startswith(b"#"):
        return None
    pattern = line.removeprefix(b"!").removesuffix(b"/")
    # A slash before its end ties a pattern to the folder of its file.
    pattern = pattern.removeprefix(b"/") if b"/" in pattern else b"**/" + pattern
    return wildmatch.translate(pattern), not line.startswith(b"!"), line.endswith(b"/")

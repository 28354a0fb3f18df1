"""Shell-style patterns over the paths of a tree."""

import posixpath
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase


def matching(pattern: str, files: Collection[str]) -> list[str]:
    """`*` stays within a folder and `**` crosses any number. A file's own name matches as it is."""
    pattern = posixpath.normpath(pattern)
    if pattern in files:
        return [pattern]
    parts = pattern.split("/")
    return sorted(path for path in files if _matches(parts, path.split("/")))


def _matches(pattern: Sequence[str], path: Sequence[str]) -> bool:
    if not pattern or not path:
        return not pattern and not path
    if pattern[0] == "**":
        return _matches(pattern[1:] or ["*"], path) or _matches(pattern, path[1:])
    return fnmatchcase(path[0], pattern[0]) and _matches(pattern[1:], path[1:])

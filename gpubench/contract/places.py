"""From the paths that a host's tools print to the project's own."""

import posixpath
from collections.abc import Container


def tree_path(path: str, files: Container[str], mirror: str) -> str:
    """The project's file of which `path` is a copy on the host. Empty if it is none."""
    path = posixpath.normpath(path)
    if path.startswith("/") and not (path.startswith(f"{mirror}/") or "/.gpubench/" in path):
        return ""
    inside = path.removeprefix(f"{mirror}/")
    if inside in files or ".gpubench/" not in inside:
        return inside if inside in files else ""
    parts = inside.rpartition(".gpubench/")[2].split("/")
    tails = ("/".join(parts[first:]) for first in range(1, len(parts)))
    return next((tail for tail in tails if tail in files), "")

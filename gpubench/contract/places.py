"""From the paths that a host's tools print to the project's own."""

import posixpath
import re
from collections.abc import Container

# The folders in which a host keeps copies of a tree. A build folder's name has a dot.
_COPY = re.compile(r"(?:.*/)?\.gpubench/(?:(?:snapshots|workspaces)/[\w-]+|against)/")


def tree_path(path: str, files: Container[str], mirror: str) -> str:
    """The project's file of which `path` is a copy on the host. Empty if it is none."""
    path = posixpath.normpath(path)
    copy = _COPY.match(path)
    inside = path[copy.end() :] if copy else path.removeprefix(f"{mirror}/")
    return inside if inside in files else ""

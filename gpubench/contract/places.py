"""From the paths that a host's tools print to the project's own, and to an installed package's."""

import posixpath
import re
from collections.abc import Container

# The folders in which a host keeps copies of a tree. A build folder's name has a dot.
_COPY = re.compile(r"(?:.*/)?\.gpubench/(?:(?:snapshots|workspaces)/[\w-]+|against)/")
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.+)")


def tree_path(path: str, files: Container[str], mirror: str) -> str:
    """The project's file of which `path` is a copy on the host. Empty if it is none."""
    path = posixpath.normpath(path)
    copy = _COPY.match(path)
    inside = path[copy.end() :] if copy else path.removeprefix(f"{mirror}/")
    return inside if inside in files else ""


def installed_path(path: str) -> str:
    """From above its package, as in `sglang/srt/x.py`. Empty if it is not an installed file."""
    installed = _INSTALLED.fullmatch(path)
    return installed[1] if installed else ""


def by_package(path: str) -> str:
    """As `pull` takes it, as in `sglang:srt/x.py`. Empty outside an installed package."""
    package, _, inside = installed_path(path).partition("/")
    return inside and f"{package}:{inside}"

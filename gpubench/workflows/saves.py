"""For --watch: when the project's files have changed, and what that did to its results."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from gpubench.agent.errors import BadInput
from gpubench.agent.tree.manifest import Manifest, difference
from gpubench.config import hosts
from gpubench.config.hosts import Project
from gpubench.results.comparison import Comparison
from gpubench.results.record import Run
from gpubench.workflows import compare
from gpubench.workflows.scan import scan

_POLL_S = 0.2


class Since(NamedTuple):
    previous: str
    tests: tuple[tuple[str, str, str], ...]  # those whose status moved: name, before, after
    comparison: Comparison | None  # if both runs timed something in common


def since(previous: Run, run: Run) -> Since:
    before, after = (
        {p.name: p.status for p in each.hosts[0].revisions[0].processes if p.kind == "test"}
        for each in (previous, run)
    )
    moved = [
        (name, before[name], now) for name, now in after.items() if before.get(name, now) != now
    ]
    try:
        return Since(previous.id, tuple(moved), compare.between(previous, run, ("", "")))
    except BadInput:
        return Since(previous.id, tuple(moved), None)


def saves(project: Project) -> Iterator[list[str]]:
    """Yields at once, and then the paths that differ each time the tree has changed and settled.

    It looks at what a sync would send, so a touched file or a build's output starts nothing. A
    save made while the caller was busy is noticed when it comes back.
    """
    seen = _read(project)
    yield []
    while True:
        latest = current = seen
        while current == seen or current != latest:  # an editor may write several files
            started, latest = time.monotonic(), current
            with suppress(BadInput):  # the next run will say what is wrong with it
                project = hosts.load(project.root)
            current = _read(project)
            time.sleep(max(_POLL_S, 4 * (time.monotonic() - started)))
        yield [path for paths in difference(seen, current) for path in paths]
        seen = current


def _read(project: Project) -> Manifest:
    hasher = project.hasher()
    try:
        manifest = scan(project.root, project.exclude, hasher, lambda event: None).manifest
    except BadInput:
        return {}
    if project.state.is_dir():
        hasher.save()
    return manifest

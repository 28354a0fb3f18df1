"""`--watch`: a request carried out again at each save, and what that did to its results."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gpubench.config import hosts
from gpubench.config.hosts import Project
from gpubench.contract.errors import BadInput, Error, Problem
from gpubench.contract.events import Emit
from gpubench.contract.manifest import Manifest, difference
from gpubench.results.comparison import Comparison
from gpubench.results.figures import figures
from gpubench.results.record import Run
from gpubench.workflows.command_line import CommandLine
from gpubench.workflows.hosts.remote import Remote, choose_host
from gpubench.workflows.kernels import pipeline
from gpubench.workflows.kernels.building import KernelRequest
from gpubench.workflows.runs import compare
from gpubench.workflows.tree import sync

_POLL_S = 0.2
_TAIL_BYTES = 1 << 20


class RoundChanges(NamedTuple):
    tests: tuple[tuple[str, str, str], ...]  # those whose status moved: name, before, after
    comparison: Comparison | None  # if both runs timed something in common


class Edited(NamedTuple):
    """An event: a round begins because of these files."""

    paths: tuple[str, ...]


class Round(NamedTuple):
    result: Any  # None if it did not come as far as a run
    problem: Problem | None
    changes: RoundChanges | None = None


def rounds(
    command_line: CommandLine,
    named: str | None,
    request: KernelRequest,
    emit_for_round: Callable[[], Emit],
) -> Iterator[Round]:
    """Never ends. A round that fails is followed by the next save's."""
    project = command_line.project()
    host = choose_host(project, named).name  # a `sync` elsewhere must not move it
    earlier: list[Run] = []
    run: Run | None = None
    for paths in _edits(project):
        if run and all(_is_transcript(project.root / path, run.id) for path in paths):
            continue
        emit = emit_for_round()
        if paths:
            emit(Edited(tuple(paths)))
        try:
            with Remote.open(command_line, host, emit) as remote:
                result, problem = pipeline.carry_out(remote, request)
        except Error as error:
            yield Round(None, error.problem)
            continue
        run = result.run
        yield Round(result, problem, _since(earlier, result.run) if earlier else None)
        earlier = _remembered(earlier, result.run)


def _since(earlier: Sequence[Run], run: Run) -> RoundChanges:
    """Times meet the latest that there are, so that a round that failed does not lose them."""
    previous = earlier[-1]
    before, after = (
        {p.name: p.status for p in each.hosts[0].revisions[0].processes if p.kind == "test"}
        for each in (previous, run)
    )
    moved = [
        (name, before[name], now) for name, now in after.items() if before.get(name, now) != now
    ]
    for each in reversed(earlier):
        with suppress(BadInput):
            return RoundChanges(tuple(moved), compare.between(each, run, ("", "")))
    return RoundChanges(tuple(moved), None)


def _remembered(earlier: Sequence[Run], run: Run) -> list[Run]:
    """What the next round needs: the latest run with times, and the latest that ran anything."""
    runs = [each for each in (*earlier, run) if each.hosts[0].revisions[0].processes]
    timed = [r for r in runs[:-1] if any(f.cost for f in figures(r.hosts[0].revisions[0]))]
    return timed[-1:] + runs[-1:]


def _is_transcript(path: Path, run_id: str) -> bool:
    """Whether the command's own output goes there, as with `| tee log`. It would never rest."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return run_id.encode() in file.read()
    return False


def _edits(project: Project) -> Iterator[list[str]]:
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
    tree = sync.glance(project)
    return tree.manifest if tree else {}

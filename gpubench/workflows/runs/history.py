"""How a run's figures changed over the commits that were measured up to it."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from gpubench.contract.build import spelled
from gpubench.contract.errors import BadInput
from gpubench.contract.events import Emit, Note
from gpubench.results import summary
from gpubench.results.figures import Figure, Key, figures
from gpubench.results.record import Run
from gpubench.results.store import Store
from gpubench.results.summary import Subject
from gpubench.workflows.tree.git import git


class Point(NamedTuple):
    run: str
    figure: Figure
    doubts: tuple[str, ...]  # the figure's warnings, and what else sets its run apart


class Step(NamedTuple):
    """A commit, or work on top of it, with the latest figure of each case and variant."""

    commit: str
    uncommitted: bool
    title: str  # empty if git does not know the commit
    points: tuple[Point, ...]


class History(NamedTuple):
    machine: str
    steps: tuple[Step, ...]  # oldest first


class _Commit(NamedTuple):
    # A rebase gives many commits one time, but leaves them the times at which they were written.
    committed: float
    written: float
    title: str = ""


class _Place(NamedTuple):
    """Where a subject's figures are."""

    run: str
    host: int
    revision: int


class _Sighting(NamedTuple):
    run: str
    started: float
    subject: Subject


_Code = tuple[str, bool]


def histories(store: Store, root: Path, run: Run, most: int, emit: Emit) -> tuple[History, ...]:
    """One for each of the run's machines on which at least two states of the code were timed."""
    own = [_Sighting(run.id, run.started, s) for s in summary.summarize(run).subjects if s.timed]
    if not most or not any(each.subject.commit for each in own):
        return ()
    sightings, found = [*own, *_before(store, run, emit)], []
    for machine in dict.fromkeys(each.subject.machine for each in own):
        there = [each for each in sightings if each.subject.machine == machine]
        steps = tuple(_steps(store, root, run, there, most, emit))
        if len(steps) > 1:
            found.append(History(machine, steps))
    return tuple(found)


def _before(store: Store, run: Run, emit: Emit) -> Iterator[_Sighting]:
    """Newest first."""
    for run_id in (each for each in store.ids() if each < run.id):
        try:
            started, subjects = store.summary(run_id)
        except BadInput as error:
            emit(_left_out(error))
        else:
            yield from (_Sighting(run_id, started, each) for each in subjects if each.commit)


def _steps(
    store: Store, root: Path, run: Run, sightings: list[_Sighting], most: int, emit: Emit
) -> Iterator[Step]:
    wanted = {name for each in sightings if each.run == run.id for name in each.subject.timed}
    latest: dict[_Code, dict[str, _Place]] = {}
    first_seen: dict[str, float] = {}
    for run_id, started, subject in sightings:
        if names := wanted.intersection(subject.timed):
            code, place = (subject.commit, subject.uncommitted), _Place(run_id, *subject[:2])
            latest[code] = dict.fromkeys(names, place) | latest.get(code, {})
            first_seen[subject.commit] = started
    commits = {commit: _Commit(seen, seen) for commit, seen in first_seen.items()}
    commits |= _known_to_git(root, commits)
    order = sorted(latest, key=lambda c: (*commits[c[0]][:2], first_seen[c[0]], *c))
    # A run of an old checkout ends its own history.
    end = max(
        at for at, code in enumerate(order) if run.id in (p.run for p in latest[code].values())
    )
    for commit, uncommitted in order[: end + 1][-most:]:
        if points := tuple(_points(store, run, latest[commit, uncommitted], emit)):
            yield Step(commit, uncommitted, commits[commit].title, points)


def _points(store: Store, own: Run, places: dict[str, _Place], emit: Emit) -> Iterator[Point]:
    for place in sorted(set(places.values()), reverse=True):
        try:
            run = own if place.run == own.id else store.load(place.run)
        except BadInput as error:
            emit(_left_out(error))
            continue
        host = run.hosts[place.host]
        apart: tuple[str, ...] = ("the GPU was shared",) if host.shared else ()
        apart += (f"its run ended as {run.status}",) if run.status != "passed" else ()
        revision = host.revisions[place.revision]
        by_hand = [
            f"-D {spelled({name: value})}"
            for each in revision.defined
            for name, value in each.values.items()
            if name not in each.saved
        ] + [f"--env {text}" for text in revision.env]
        apart += tuple(f"it ran with {text}" for text in dict.fromkeys(by_hand))
        for figure in figures(revision):
            if figure.cost and places.get(summary.name_of(Key(*figure[:4]))) == place:
                yield Point(run.id, figure, figure.warnings + apart)


def _known_to_git(root: Path, commits: Iterable[str]) -> dict[str, _Commit]:
    hashes = "".join(f"{commit}\n" for commit in commits if re.fullmatch("[0-9a-f]{40,}", commit))
    options = ("--no-walk", "--ignore-missing", "--no-show-signature", "--format=%H %ct %at %s")
    listed = git(root, "log", *options, "--stdin", input=hashes) or ""
    lines = (line.split(" ", 3) for line in listed.split("\n") if line)
    return {name: _Commit(float(at), float(written), title) for name, at, written, title in lines}


def _left_out(error: BadInput) -> Note:
    return Note(f"the history leaves out {error.problem.where}: {error.problem.what}", warning=True)

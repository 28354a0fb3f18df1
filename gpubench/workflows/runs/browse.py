"""`runs` and `show`. They need no host, and no valid hosts.yaml."""

from pathlib import Path
from typing import NamedTuple

from gpubench.contract.errors import BadInput
from gpubench.contract.events import Emit, Note
from gpubench.results import sessions
from gpubench.results.figures import Figure, figures
from gpubench.results.record import FORMAT, Run, RunStatus
from gpubench.results.serving import Findings, findings
from gpubench.results.sessions import SessionTally
from gpubench.results.store import Store
from gpubench.results.tuning import Standings, standings
from gpubench.workflows.command_line import CommandLine


class FigureTable(NamedTuple):
    host: str
    revision: str
    rows: tuple[Figure, ...]


class RunWithFigures(NamedTuple):
    """A run, and the figures that follow from its samples."""

    folder: str
    tables: tuple[FigureTable, ...]
    run: Run
    format: int = FORMAT
    serving: Findings | None = None
    tuning: Standings | None = None
    checks: SessionTally | None = None  # of all its sessions under load; `serving` has them apart


class RunEntry(NamedTuple):
    id: str
    kind: str
    status: RunStatus
    started: float
    hosts: tuple[str, ...]
    gpus: tuple[str, ...]
    commit: str
    uncommitted: bool
    command: tuple[str, ...]


class RunListing(NamedTuple):
    runs: tuple[RunEntry, ...]
    total: int


def open_store(command_line: CommandLine) -> Store:
    return Store(command_line.root() / ".gpubench")


def show(command_line: CommandLine, reference: str) -> RunWithFigures:
    store = open_store(command_line)
    return with_figures(store, store.load(store.resolve(reference)))


def with_figures(store: Store, run: Run) -> RunWithFigures:
    tables = tuple(
        FigureTable(host.name, revision.label, tuple(figures(revision)))
        for host in run.hosts
        for revision in host.revisions
    )
    serving = findings(run.serving) if run.serving else None
    checks = sessions.overall(run.serving) if run.serving and serving and serving.checks else None
    tuning = standings(run.hosts[0], run.tuning) if run.tuning else None
    return RunWithFigures(
        str(store.folder(run.id)), tables, run, serving=serving, tuning=tuning, checks=checks
    )


def for_others(run: Run) -> RunWithFigures:
    """Without the laptop's own paths."""
    return with_figures(Store(Path(".gpubench")), run)


def listing(command_line: CommandLine, limit: int, emit: Emit) -> RunListing:
    """Newest first. A damaged run is named, and does not hide the others."""
    store, entries = open_store(command_line), []
    ids = store.ids()
    for run_id in ids[: limit or None]:
        try:
            entries.append(_entry(store.skim(run_id)))
        except BadInput as error:
            emit(Note(f"{error.problem.where}: {error.problem.what}", warning=True))
    return RunListing(tuple(entries), len(ids))


def _entry(run: Run) -> RunEntry:
    revision = next((revision for host in run.hosts for revision in host.revisions), None)
    return RunEntry(
        run.id,
        run.kind,
        run.status,
        run.started,
        tuple(host.name for host in run.hosts),
        tuple(dict.fromkeys(run.serving.gpus))
        if run.serving
        else tuple(host.gpu.name for host in run.hosts if host.gpu),
        revision.commit if revision else "",
        bool(revision and revision.diff),
        run.command,
    )

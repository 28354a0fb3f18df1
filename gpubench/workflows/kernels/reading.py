"""`bench --read`: what the entries' `rows` make of stored output. It needs no host."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubench.contract.build import Program
from gpubench.contract.colours import without_colours
from gpubench.contract.errors import BadInput, Failed, Problem
from gpubench.contract.events import Emit
from gpubench.contract.rows import OutputCheck, PrintedRow, RowReader
from gpubench.results.store import Store
from gpubench.workflows.command_line import CommandLine
from gpubench.workflows.kernels.planning import revision_of, targets_of
from gpubench.workflows.tree.scan import scan


class LogReading(NamedTuple):
    entry: str
    log: str
    rows: tuple[PrintedRow, ...]
    unused: tuple[str, ...]  # the expressions that matched no line
    fault: str  # why a bench with this output would fail


class LogReadings(NamedTuple):
    readings: tuple[LogReading, ...]

    @property
    def problem(self) -> Problem | None:
        faults = [f"{each.entry}: {each.fault}" for each in self.readings if each.fault]
        return Failed(faults[0], evidence="\n".join(faults[1:])).problem if faults else None


def read(command_line: CommandLine, names: Sequence[str], source: str, emit: Emit) -> LogReadings:
    """`source` is a file, which each entry reads, or a run, in which each has its own log."""
    project = command_line.project()
    tree = scan(project.root, project.exclude, project.hasher(), emit)
    targets = revision_of(tree, targets_of(tree), names, "bench").targets
    entries = [bench for target in targets for bench in target.benches if bench.expressions]
    if not entries:
        fix = r"give its entry one, such as 'took (?P<time>[\d.]+)', and a `unit`"
        raise BadInput(f"no bench of {', '.join(t.name for t in targets)} has `rows`", fix=fix)
    if (path := command_line.folder / source).exists() and not path.is_dir():
        return LogReadings(tuple(_read(entry, entry.name, path) for entry in entries))
    store = Store(project.state)
    try:
        run = store.resolve(Path(source).name)
    except BadInput as error:
        raise error.problem._replace(what=f"{source} is no file, and {error}").error() from None
    if readings := tuple(_of_run(store, run, entries)):
        return LogReadings(readings)
    fix = "run `gpubench bench` once, or name a file of its output"
    raise BadInput(f"run {run} has no output of {', '.join(e.name for e in entries)}", fix=fix)


def _of_run(store: Store, run: str, entries: Sequence[Program]) -> Iterator[LogReading]:
    logs: dict[str, str] = {}
    for host in store.load(run).hosts[:1]:
        for process in (process for each in host.revisions[:1] for process in each.processes):
            is_telling = process.status == "failed" or process.name not in logs
            if process.kind == "bench" and process.log and is_telling:
                logs[process.name] = process.log
    for entry in entries:
        for name, log in logs.items():
            if name == entry.name or (entry.each and name.startswith(f"{entry.name} ")):
                yield _read(entry, name, store.folder(run) / log)


def _read(entry: Program, name: str, path: Path) -> LogReading:
    reader, check = RowReader(entry, name), OutputCheck(entry)
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for line in (without_colours(line.removesuffix("\n")) for line in file):
                check.read(line)
                reader.read(line)
    except OSError as error:
        raise BadInput(f"cannot read the log: {error.strerror}", where=str(path)) from None
    fault = check.fault or reader.fault or check.lack or reader.lack
    return LogReading(name, str(path), tuple(reader.rows), tuple(sorted(reader.unused)), fault)

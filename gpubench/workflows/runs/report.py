"""`report`: gathers all that the page shows, and writes the page. It needs no host."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubench.contract.errors import BadInput
from gpubench.contract.events import Emit
from gpubench.results.comparison import Comparison
from gpubench.results.record import Run
from gpubench.results.redact import redacted
from gpubench.storage import stored
from gpubench.workflows.command_line import CommandLine
from gpubench.workflows.runs import browse, compare
from gpubench.workflows.runs.browse import RunWithFigures
from gpubench.workflows.runs.history import History, histories

# Near the top of every page. Only a file that has it is overwritten.
SIGNATURE = '<meta name="generator" content="gpubench">'

_MOST_LOGS = 20
_LOG_LINES = 60
_LOG_BYTES = 32 << 10


class Excerpt(NamedTuple):
    title: str
    text: str


class Report(NamedTuple):
    runs: tuple[RunWithFigures, ...]  # another tool's file is in `comparison` alone
    comparison: Comparison | None
    histories: tuple[History, ...]
    logs: tuple[Excerpt, ...]
    diffs: tuple[Excerpt, ...]


class Written(NamedTuple):
    path: str
    bytes: int
    runs: tuple[str, ...]


def gather(
    command_line: CommandLine, references: Sequence[str], with_diff: bool, commits: int, emit: Emit
) -> Report:
    """Of one run, or of the two things that `compare` would take."""
    sources = [compare.load(command_line, reference) for reference in references]
    located = [
        (source, _folder(command_line, reference, source))
        for reference, source in zip(references, sources, strict=True)
        if isinstance(source, Run)
    ]
    comparison = None
    if len(sources) == 2:
        comparison = compare.between(sources[0], sources[1], (references[0], references[1]))
    elif not located:
        what = f"{references[0]} is another tool's file, which can only be compared"
        raise BadInput(what, fix="name a second file, or a run")
    elif any(len(host.revisions) == 2 for host in located[0][0].hosts[:1]):
        comparison = compare.within(sources[0])
    root, latest = _project(command_line), sources[-1]
    report = Report(
        tuple(browse.for_others(run) for run, _ in located),
        comparison,
        histories(browse.open_store(command_line), root, latest, commits, emit)
        if root and isinstance(latest, Run)
        else (),
        tuple(log for run, folder in located for log in _logs(run, folder)),
        tuple(diff for run, folder in located if with_diff for diff in _diffs(run, folder)),
    )
    return redacted(report)


def write(command_line: CommandLine, report: Report, page: str, path: Path | None) -> Written:
    ids = tuple(shown.run.id for shown in report.runs)
    path = command_line.folder / (path or _default_path(command_line, ids))
    if path.is_dir():
        raise BadInput("this is a folder", where=str(path), fix="name a file with --output")
    if path.exists() and not _is_ours(path):
        fix = "remove it, or name another file with --output"
        raise BadInput("this file is not a report, so it stays as it is", where=str(path), fix=fix)
    data = page.encode()
    stored.write_atomically(path.resolve(), data)
    return Written(os.path.normpath(path), len(data), ids)


def _project(command_line: CommandLine) -> Path | None:
    try:
        return command_line.root()
    except BadInput:
        return None


def _folder(command_line: CommandLine, reference: str, run: Run) -> Path:
    path = command_line.folder / reference
    if (path / "run.json").is_file():
        return path
    return (
        path.parent if path.name == "run.json" else browse.open_store(command_line).folder(run.id)
    )


def _default_path(command_line: CommandLine, ids: Sequence[str]) -> Path:
    """In a project, where it is neither synced nor committed."""
    name = "-vs-".join(map(os.path.basename, ids)) or "comparison"
    if root := _project(command_line):
        stored.make_state_folder(root / ".gpubench")
        return root / ".gpubench/reports" / f"{name}.html"
    return Path(f"{name}.html")


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1024)
    return not head or SIGNATURE.encode() in head


def _logs(run: Run, folder: Path) -> Iterator[Excerpt]:
    """The end of each log that belongs to a failure."""
    processes = [p for host in run.hosts for revision in host.revisions for p in revision.processes]
    failed = {p.name: p.log for p in reversed(processes) if p.status == "failed"}
    if run.status == "failed" and not failed:
        failed["build"] = "logs/build.log"
    for setting in run.serving.settings if run.serving else ():
        for trial in setting.trials:
            if trial.problem:
                failed.setdefault(setting.name or "the server", trial.log)
            for attempt in (each for each in trial.attempts if each.failure):
                failed.setdefault(f"the command, on {setting.name}", attempt.log)
    for title, name in sorted(failed.items(), key=lambda item: item[1])[:_MOST_LOGS]:
        if path := _inside(folder, name):
            yield Excerpt(f"{title}: {name} of run {run.id}", _tail(path))


def _tail(path: Path) -> str:
    """Whole lines only: the end of a line could be a secret without the name that gives it away."""
    with path.open("rb") as file:
        start = file.seek(max(0, path.stat().st_size - _LOG_BYTES))
        lines = file.read().decode(errors="replace").splitlines()[bool(start) :]
    cut = ["…"] if start or len(lines) > _LOG_LINES else []
    return "\n".join(cut + lines[-_LOG_LINES:])


def _diffs(run: Run, folder: Path) -> Iterator[Excerpt]:
    for name in dict.fromkeys(r.diff for host in run.hosts for r in host.revisions if r.diff):
        path = _inside(folder, name)
        if path is None:
            raise BadInput("the run's diff is missing", where=str(folder / name))
        text = path.read_text(encoding="utf-8", errors="replace")
        yield Excerpt(f"uncommitted changes of run {run.id}", text)
    for patch in (patch for host in run.hosts for patch in host.patches if patch.diff):
        yield Excerpt(f"patch to {patch.path} in run {run.id}", patch.diff)


def _inside(folder: Path, name: str) -> Path | None:
    """A run may come from someone else, so it names no file outside its own folder."""
    path = (folder / name).resolve()
    return path if path.is_relative_to(folder.resolve()) and path.is_file() else None

"""Several hosts side by side."""

import threading
from collections.abc import Callable
from typing import Any

from gpubench.render import figures, sync, words
from gpubench.render import host as render_host
from gpubench.render.parts import Heading
from gpubench.render.tables import Cell, status_cell, table
from gpubench.render.terminal import Drawing, Terminal
from gpubench.results.record import status_of
from gpubench.workflows.fleet import Fleet, Member
from gpubench.workflows.hosts.inventory import Cards
from gpubench.workflows.kernels.building import Build
from gpubench.workflows.runs.browse import RunWithFigures
from gpubench.workflows.tree.sync import Synced

_SIDE_BY_SIDE = 3  # hosts, in 100 columns

_speaking = threading.Lock()


class HostVoice(Terminal):
    """Puts a host's name before each line of its progress."""

    def __init__(self, terminal: Terminal, host: str) -> None:
        super().__init__()
        self._terminal, self._prefix = terminal, f"[{host}] "

    def say(self, text: str, style: str = "") -> None:
        with _speaking:
            self._terminal.say("\n".join(self._prefix + line for line in text.split("\n")), style)

    def warn(self, line: str) -> None:
        with _speaking:
            self._terminal.warn(self._prefix + line)

    def status(self, text: str, done: int = 0, total: int = 0) -> None:
        with _speaking:
            self._terminal.status(self._prefix + text, done, total)


def draw(fleet: Fleet, alone: Callable[[Any], Drawing]) -> Drawing:
    """`alone` draws one host's result, for those that do not share a table."""
    results = {member.host: member.result for member in fleet.hosts if member.result}
    if results and all(isinstance(result, Cards) for result in results.values()):
        yield from render_host.draw_fleet_cards(list(results.values()))
        return
    if all(isinstance(result, RunWithFigures) for result in results.values()):
        yield from _tests(results)
        yield from _figures(results)
    elif any(isinstance(each, Build) or not _summary(each) for each in results.values()):
        for host, result in results.items():
            yield Heading(host)
            yield from alone(result)
    yield ""
    yield table(("host", "status", "result"), map(_row, fleet.hosts))
    for host, result in results.items():
        if isinstance(result, RunWithFigures):
            warnings = dict.fromkeys(result.run.hosts[0].warnings)
            yield from (f"[{host}] warning: {text}" for text in warnings)


def _row(member: Member) -> tuple[Cell, ...]:
    status = member.result.run.status if isinstance(member.result, RunWithFigures) else "ok"
    status = status_of(member.error) if member.error else status
    said = filter(None, [member.error and member.error.what, _summary(member.result)])
    return member.host, status_cell(status), "\n".join(said)


def _summary(result: object) -> str:
    match result:
        case Synced(dry_run=False):
            return "\n".join([sync.summary(result), *sync.warnings(result)])
        case Build(toolchain=tools) if tools:
            ran = sum(bool(step.reason) for step in result.steps)
            steps = f"{ran} of {words.count(len(result.steps), 'step')} run"
            return f"nvcc {tools.version} for {', '.join(result.archs)}: {steps}"
        case RunWithFigures(run=run):
            return f"run {run.id} on {figures.card(run.hosts[0])}"
    return ""


def _tests(results: dict[str, RunWithFigures]) -> Drawing:
    statuses = [
        {p.name: p.status for p in shown.run.hosts[0].revisions[0].processes if p.kind == "test"}
        for shown in results.values()
    ]
    if names := dict.fromkeys(name for host in statuses for name in host):
        rows = ([name, *(status_cell(host.get(name, "")) for host in statuses)] for name in names)
        yield table(["test", *results], rows)


def _figures(results: dict[str, RunWithFigures]) -> Drawing:
    rows = {host: shown.tables[0].rows for host, shown in results.items()}
    hosts = list(rows)
    for target in dict.fromkeys(row.target for each in rows.values() for row in each):
        for first in range(0, len(hosts), _SIDE_BY_SIDE):
            beside = hosts[first : first + _SIDE_BY_SIDE]
            yield "" if first else Heading(target)
            yield from figures.draw_side_by_side(
                {host: [row for row in rows[host] if row.target == target] for host in beside}
            )

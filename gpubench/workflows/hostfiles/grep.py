"""`gpubench grep`."""

from typing import NamedTuple

from gpubench.contract.errors import Failed, Problem
from gpubench.contract.events import Note
from gpubench.contract.grep import GREP, GrepLine, GrepQuery, expression
from gpubench.workflows.hostfiles import copies
from gpubench.workflows.hosts.remote import Remote


class Matching(NamedTuple):
    path: str  # on the host
    name: str  # as `pull` takes it
    lines: tuple[GrepLine, ...]
    local: str = ""


class Searched(NamedTuple):
    host: str
    files: tuple[Matching, ...]
    searched: int
    binaries: int  # skipped
    more: bool
    problem: Problem | None


def grep(remote: Remote, query: GrepQuery, pull: bool) -> Searched:
    expression(query)  # so that a bad one needs no connection
    found = remote.call(GREP, query)
    local: dict[str, str] = {}
    unread = found.unreadable
    if pull and found.hits:
        brought = copies.bring(remote, [hits.file for hits in found.hits], None)
        local, unread = brought.local, (*unread, *brought.failures)
        for path in (*brought.patched, *brought.conflicts):
            text = f"{path} has your changes and was kept; the lines shown are the host's"
            remote.emit(Note(text, warning=True))
    for text in unread:
        remote.emit(Note(f"cannot read {text}", warning=True))
    if found.more:
        remote.emit(
            Note(f"stopped after {query.most:,} matches; --limit all shows all", warning=True)
        )
    files = tuple(
        Matching(
            file.path,
            file.in_package or (file.path if file.elsewhere else file.name),
            lines,
            local.get(file.path, ""),
        )
        for file, lines in found.hits
    )
    counts = f"text files searched: {found.searched:,}; binaries skipped: {found.binaries:,}"
    problem = None if files else Failed(f"no line matches {query.pattern}", evidence=counts).problem
    return Searched(remote.host.name, files, found.searched, found.binaries, found.more, problem)

"""The names that a shell completes. Nothing here logs in, asks, or changes anything."""

from contextlib import closing

from gpubench.config import targets as target_files
from gpubench.contract.events import unheard
from gpubench.contract.recipe import SERVICE
from gpubench.contract.servers import LIST_SERVER_NAMES
from gpubench.workflows.command_line import CommandLine
from gpubench.workflows.hosts.remote import choose_host, open_session
from gpubench.workflows.runs.browse import open_store
from gpubench.workflows.tree.scan import scan

_MOST_RUNS = 50


def hosts(command_line: CommandLine) -> list[str]:
    return list(command_line.project().hosts)


def targets(command_line: CommandLine) -> list[str]:
    project = command_line.project()
    tree = scan(project.root, project.exclude, project.hasher(), unheard)
    return list(target_files.load(project.root, tree.manifest))


def servers(command_line: CommandLine, named: str | None) -> list[str]:
    """Only the host knows them, so a remote one is asked only while a connection is open."""
    host = choose_host(command_line.project(), named)
    names = [SERVICE] if host.site.service else []
    if session := open_session(host):
        with closing(session):
            names += session.call(LIST_SERVER_NAMES, None, unheard)
    return names


def runs(command_line: CommandLine) -> list[str]:
    return ["last", *open_store(command_line).ids()[:_MOST_RUNS]]

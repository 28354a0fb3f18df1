from typing import Annotated

import typer

from gpubench.cli import options
from gpubench.cli.fleet import on_fleet, on_hosts
from gpubench.contract.errors import BadInput, Problem
from gpubench.render.host import draw_cards
from gpubench.workflows.hosts.inventory import Cards, cards
from gpubench.workflows.hosts.remote import Remote

PANEL = "Look around the host"
EXAMPLES = """
gpubench gpus
gpubench gpus --all-hosts
"""


def command(
    context: typer.Context,
    name: options.HostArgument = None,
    host: options.Hosts = None,
    everywhere: Annotated[
        bool, typer.Option("--all-hosts", "--all", help="Every host in hosts.yaml.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """List a host's GPUs, with their memory, their load and the processes on them."""
    screen = options.terminal(context, as_json)
    if not everywhere:
        on_hosts(screen, _cards, draw_cards, options.hosts_named(host, name))
    if name or host:
        raise BadInput("name a host or give --all-hosts, not both")
    on_fleet(screen, _cards, draw_cards, None)


def _cards(remote: Remote) -> tuple[Cards, Problem | None]:
    found = cards(remote)
    return found, found.problem

from typing import Annotated

import typer

from gpubench.cli import options
from gpubench.config import units
from gpubench.contract.logs import LogRequest
from gpubench.contract.servers import ServerRef
from gpubench.workflows.servers.control import logs

PANEL = "Servers"
EXAMPLES = """
gpubench logs hello --follow
# The whole log of the launch before this one
gpubench logs hello --launch -1 --tail all
"""

Follow = Annotated[
    bool, typer.Option("--follow", "-f", help="Keep printing new lines until the server ends.")
]
Tail = Annotated[
    str,
    typer.Option(
        "--tail", "-n", metavar="N", help="Show this many last lines, or `all`. Default: 200."
    ),
]
Launch = Annotated[
    int,
    typer.Option(
        "--launch",
        metavar="N",
        help="An earlier launch: its number from `ps --all`, or -1 for the one before the latest.",
    ),
]


def command(
    context: typer.Context,
    name: options.Server,
    follow: Follow = False,
    tail: Tail = "200",
    launch: Launch = 0,
    host: options.Host = None,
    as_json: options.Json = False,
) -> None:
    """Print a server's log, with its secrets masked."""
    screen = options.terminal(context, as_json)
    lines = options.parsed("--tail", tail, units.count_or_all)
    with options.connect(screen, host) as remote:
        reading = LogRequest(ServerRef(remote.site, name, launch), lines, follow)
        screen.finish(logs(remote, reading, None if as_json else screen.pass_on), lambda _: ())

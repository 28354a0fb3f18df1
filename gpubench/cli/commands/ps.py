from typing import Annotated

import typer

from gpubench.cli import options
from gpubench.render.servers import draw_servers
from gpubench.workflows.servers.control import survey

PANEL = "Servers"
EXAMPLES = """
gpubench ps
# With earlier launches, whose numbers `logs --launch` takes
gpubench ps --all
"""


def command(
    context: typer.Context,
    name: options.HostArgument = None,
    everything: Annotated[
        bool, typer.Option("--all", "-a", help="List earlier launches too.")
    ] = False,
    host: options.Host = None,
    as_json: options.Json = False,
) -> None:
    """List a host's servers and detached runs, and say why any has died."""
    screen = options.terminal(context, as_json)
    with options.connect(screen, name, host) as remote:
        screen.finish(survey(remote, everything), draw_servers)

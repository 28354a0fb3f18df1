from typing import Annotated

import typer

from gpubench.cli import options
from gpubench.render.servers import draw_forwarding
from gpubench.workflows.servers.forward import Forwarder

PANEL = "Servers"
EXAMPLES = """
gpubench forward hello --port 8080
"""

Port = Annotated[
    int | None,
    typer.Option(
        "--port",
        metavar="PORT",
        min=0,
        max=65535,
        help="The port on this machine; 0 for any. Default: the server's, if that is free.",
    ),
]


def command(
    context: typer.Context,
    name: options.Server,
    port: Port = None,
    host: options.Host = None,
    as_json: options.Json = False,
) -> None:
    """Make a server reachable at 127.0.0.1 on this machine, until Ctrl-C."""
    screen = options.terminal(context, as_json)
    with options.connect(screen, host) as remote:
        forwarder = Forwarder(remote, name, port)
        # A script needs the address now, so this is the command's one document.
        screen.present(forwarder.forwarding, draw_forwarding)
        screen.as_json = False
        forwarder.run()

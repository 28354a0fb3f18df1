import typer

from gpubench.cli import options
from gpubench.render.host import draw_cards
from gpubench.workflows.host import cards

PANEL = "Look around the host"


def command(
    context: typer.Context,
    name: options.HostArgument = None,
    host: options.Host = None,
    as_json: options.Json = False,
) -> None:
    """List a host's cards, with their memory, load and tenants."""
    screen = options.terminal(context, as_json)
    with options.connect(screen, name, host) as remote:
        found = cards(remote)
    screen.finish(found, draw_cards, found.problem)

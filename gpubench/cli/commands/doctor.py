import typer

from gpubench.cli import options
from gpubench.render.host import draw_health
from gpubench.workflows.hosts.inventory import examine

PANEL = "Set up"
EXAMPLES = """
gpubench doctor
gpubench doctor ct200
"""


def command(
    context: typer.Context,
    name: options.HostArgument = None,
    host: options.Host = None,
    as_json: options.Json = False,
) -> None:
    """Say what a host has, what it lacks, and how to mend that."""
    screen = options.terminal(context, as_json)
    with options.connect(screen, name, host) as remote:
        health = examine(remote)
    screen.finish(health, draw_health, health.problem)

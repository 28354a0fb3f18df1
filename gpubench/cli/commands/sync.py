import typer

from gpubench.cli import options
from gpubench.render.sync import draw
from gpubench.workflows.sync import sync

PANEL = "Kernels"


def command(
    context: typer.Context,
    name: options.HostArgument = None,
    host: options.Host = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Mirror the project on a host, and make that the current host."""
    screen = options.terminal(context, as_json)
    with options.connect(screen, name, host) as remote:
        screen.finish(sync(remote, dry_run), draw)

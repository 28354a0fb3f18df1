from typing import Annotated

import typer

from gpubench.cli import options, process
from gpubench.contract.errors import BadInput
from gpubench.render.clean import draw
from gpubench.workflows.clean import clean

PANEL = "Set up"
EXAMPLES = """
# See what would be freed
gpubench clean --dry-run
"""


def command(
    context: typer.Context,
    name: options.HostArgument = None,
    host: options.Host = None,
    local: Annotated[bool, typer.Option("--local", help="Clean only this machine.")] = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Free the disk space of caches and old copies, on this machine and on a host.

    Only what gpubench can make again is removed. Stored runs stay.
    """
    screen = options.terminal(context, as_json)
    if local and options.host_named(name, host):
        raise BadInput("--local cleans no host", fix="leave out one of the two")
    if local:
        cleaned = clean(process.command_line().project().state, None, dry_run)
    else:
        with options.connect(screen, name, host) as remote:
            cleaned = clean(remote.project.state, remote, dry_run)
    screen.finish(cleaned, draw, cleaned.problem)

from typing import Annotated

import typer

from gpubench.cli import options, process
from gpubench.render.progress import Narrator
from gpubench.render.runs import draw_listing
from gpubench.workflows.runs.browse import listing

PANEL = "Results"
EXAMPLES = """
gpubench runs
gpubench runs --limit all --json
"""

Limit = Annotated[
    str,
    typer.Option("--limit", "-n", metavar="N", help="Show this many runs, or `all`. Default: 20."),
]


def command(
    context: typer.Context,
    limit: Limit = "20",
    as_json: options.Json = False,
) -> None:
    """List the runs that are stored on this machine, newest first."""
    screen = options.terminal(context, as_json)
    found = listing(process.command_line(), options.limit(limit), Narrator(screen))
    screen.finish(found, draw_listing)

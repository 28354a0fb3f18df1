from typing import Annotated

import typer

from gpubench.cli import completion, options
from gpubench.config import recipe_keys
from gpubench.render.servers import draw_stopped
from gpubench.workflows.servers.control import stop

PANEL = "Servers"
EXAMPLES = """
gpubench stop hello
# Without waiting for requests to finish
gpubench stop hello --grace 0
"""

Grace = Annotated[
    str | None,
    typer.Option(
        "--grace",
        metavar="DURATION",
        help="How long it has to end before it is killed. Default: the recipe's `grace`, or 30s.",
    ),
]


def command(
    context: typer.Context,
    name: Annotated[
        str,
        typer.Argument(
            metavar="SERVER|RUN", help="Its name in `ps`.", autocompletion=completion.of("servers")
        ),
    ],
    grace: Grace = None,
    host: options.Host = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """End a server, a group or a detached run, and every process that it started."""
    screen = options.terminal(context, as_json)
    grace_s = options.if_given("--grace", grace, recipe_keys.grace)
    with options.connect(screen, host) as remote:
        screen.finish(stop(remote, name, grace_s, dry_run), draw_stopped)

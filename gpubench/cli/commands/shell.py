from typing import Annotated

import typer

from gpubench.cli import kernel_options as kernel
from gpubench.cli import options
from gpubench.cli.user import LocalUser
from gpubench.render.host import draw_executed
from gpubench.workflows.interactive.execute import shell

PANEL = "Look around the host"
EXAMPLES = """
gpubench shell
# With a GPU to yourself
gpubench shell --gpu 1 --lock
"""

Lock = Annotated[
    bool, typer.Option("--lock", help="Take one GPU, and keep gpubench's jobs off it meanwhile.")
]


def command(
    context: typer.Context,
    name: options.HostArgument = None,
    gpus: kernel.Gpus = None,
    lock: Lock = False,
    host: options.Host = None,
    dry_run: options.DryRun = False,
) -> None:
    """Open a shell in the project's folder on the host, with the environment that jobs get."""
    screen = options.terminal(context, as_json=False)
    cards = kernel.cards(gpus)
    with options.connect(screen, name, host) as remote:
        executed = shell(remote, cards, lock, screen.pass_on, dry_run, LocalUser(screen))
    screen.finish(executed, draw_executed, status=executed.status)

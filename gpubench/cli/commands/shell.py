from typing import Annotated

import typer

from gpubench.cli import kernel_options as kernel
from gpubench.cli import options
from gpubench.cli.user import LocalUser
from gpubench.render.host import draw_executed
from gpubench.workflows.interactive.execute import shell

PANEL = "Look around the host"

Lock = Annotated[
    bool, typer.Option("--lock", help="Take one card as a job does, and keep other jobs off it.")
]


def command(
    context: typer.Context,
    gpus: kernel.Gpus = None,
    lock: Lock = False,
    host: options.Host = None,
    dry_run: options.DryRun = False,
) -> None:
    """Open a terminal in the host's `dir`, with its environment and permitted cards.

    Example: `gpubench shell --gpu 1 --lock`
    """
    screen = options.terminal(context, as_json=False)
    cards = kernel.request("test", None, None, None, False, gpus).gpus
    with options.connect(screen, host) as remote:
        executed = shell(remote, cards, lock, screen.pass_on, dry_run, LocalUser(screen))
    screen.finish(executed, draw_executed, status=executed.status)

from typing import Annotated

import typer

from gpubench.cli import options
from gpubench.cli.user import LocalUser
from gpubench.render.host import draw_executed
from gpubench.workflows.interactive.execute import run_command

PANEL = "Look around the host"
EXAMPLES = """
gpubench exec -- nvidia-smi
# A pipeline needs a shell
gpubench exec -- bash -c 'pip list | grep torch'
"""

Stdin = Annotated[bool, typer.Option("--stdin", help="Pass standard input on to it.")]


def command(
    context: typer.Context,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="-- COMMAND...", help="A program and its arguments. No shell parses them."
        ),
    ],
    stdin: Stdin = False,
    host: options.Host = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Run a command on the host, and pass on its output and exit status.

    It runs in the project's folder there (`dir` in hosts.yaml). Nothing is synced first.
    """
    screen = options.terminal(context, as_json)
    user = LocalUser(screen, wanted=False) if stdin else None
    with options.connect(screen, host) as remote:
        executed = run_command(remote, words, None if as_json else screen.pass_on, dry_run, user)
    screen.finish(executed, draw_executed, status=executed.status)

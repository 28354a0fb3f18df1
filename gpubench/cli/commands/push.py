from typing import Annotated

import typer

from gpubench.cli import options, process
from gpubench.contract.errors import BadInput
from gpubench.render.push import draw_patches, draw_pushed
from gpubench.workflows.hostfiles import push

PANEL = "Look around the host"
EXAMPLES = """
gpubench push .gpubench/pulled/ct200/sglang/srt/server_args.py
# Undo that
gpubench push --revert sglang:srt/server_args.py
"""

File = Annotated[
    str | None,
    typer.Argument(
        metavar="[FILE]",
        help="A pulled file. --revert and --forget also take its name on the host.",
    ),
]
Revert = Annotated[bool, typer.Option("--revert", help="Put the original back.")]
Forget = Annotated[
    bool, typer.Option("--forget", help="Stop tracking the patch, and leave the file as it is.")
]
List = Annotated[bool, typer.Option("--list", help="Show the patches that are in place.")]
Host = Annotated[
    str | None,
    typer.Option(
        "--host", metavar="HOST", help="A host in hosts.yaml. Default: the one that FILE came from."
    ),
]


def command(
    context: typer.Context,
    file: File = None,
    revert: Revert = False,
    forget: Forget = False,
    listing: List = False,
    python: options.Python = None,
    host: Host = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Send a pulled file back to the host with your edits. The host keeps the original."""
    screen = options.terminal(context, as_json)
    if revert + forget + listing > 1 or listing == bool(file):
        raise BadInput("give FILE, --revert FILE, --forget FILE or --list")
    if host is None and file and (source := push.origin(process.command_line(), file)):
        host = source.host
    with options.connect(screen, host) as remote:
        if not file:
            screen.finish(push.listing(remote), draw_patches)
        if revert or forget:
            screen.finish(push.undo(remote, file, python, forget, dry_run), draw_pushed)
        screen.finish(push.push(remote, file, python, dry_run), draw_pushed)

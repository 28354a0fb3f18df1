from pathlib import Path
from typing import Annotated

import typer

from gpubench.cli import options, process
from gpubench.render.push import draw_made_diff
from gpubench.workflows.hostfiles import diff, push

PANEL = "Look around the host"
EXAMPLES = """
# After `gpubench pull sglang:srt/server_args.py` and an edit
gpubench diff -o patches/no-cast.diff
"""

Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[FILE]...", help="Pulled files or folders. Default: all that you edited."
    ),
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="PATH", help="The file to write. Default: standard output."
    ),
]


def command(
    context: typer.Context,
    files: Files = None,
    output: Output = None,
    host: options.Host = None,
    as_json: options.Json = False,
) -> None:
    """Turn your edits to pulled files into a diff for a recipe's `patches`."""
    screen = options.terminal(context, as_json)
    if host is None and files and (source := push.origin(process.command_line(), str(files[0]))):
        host = source.host
    with options.connect(screen, host) as remote:
        made = diff.make(remote, files or (), output)
    if not (output or as_json):
        screen.pass_on(made.diff)  # byte for byte, so that it can be redirected
    screen.finish(made, draw_made_diff)

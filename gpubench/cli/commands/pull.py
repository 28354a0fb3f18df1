from pathlib import Path
from typing import Annotated

import typer

from gpubench.cli import options
from gpubench.render.files import draw_pulled
from gpubench.workflows.pull import pull

PANEL = "Look around the host"

Paths = Annotated[
    list[str] | None,
    typer.Argument(metavar="[PATH]...", help="Files, folders or globs, from the host's `dir`."),
]
To = Annotated[
    Path | None, typer.Option("--to", metavar="DIR", help="Default: .gpubench/pulled/HOST.")
]


def command(
    context: typer.Context,
    paths: Paths = None,
    to: To = None,
    host: options.Host = None,
    as_json: options.Json = False,
) -> None:
    """Fetch files. Without a path, fetch the runs that finished while you were away."""
    screen = options.terminal(context, as_json)
    with options.connect(screen, host) as remote:
        screen.finish(pull(remote, paths or (), to), draw_pulled)

from pathlib import Path
from typing import Annotated

import typer

from gpubench.cli import completion, host_files, options
from gpubench.render.files import draw_pulled
from gpubench.workflows.hostfiles.pull import pull

PANEL = host_files.PANEL

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH]...",
        help="Files, folders or globs from the host's `dir`, or `package:path`.",
    ),
]
To = Annotated[
    Path | None, typer.Option("--to", metavar="DIR", help="Default: .gpubench/pulled/HOST.")
]
Server = Annotated[
    str | None,
    typer.Option(
        "--server",
        metavar="NAME",
        help="A server's logs and artifacts.",
        autocompletion=completion.of("servers"),
    ),
]
Built = Annotated[
    bool, typer.Option("--built", help="What `build` has made: all, or the outputs that you name.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace files that you changed, keeping each as FILE.mine.")
]


def command(
    context: typer.Context,
    paths: Paths = None,
    server: Server = None,
    built: Built = False,
    to: To = None,
    force: Force = False,
    python: host_files.Python = None,
    host: options.Host = None,
    as_json: options.Json = False,
) -> None:
    """Fetch files. Without a path, fetch the runs that finished while you were away."""
    screen = options.terminal(context, as_json)
    with options.connect(screen, host) as remote:
        pulled = pull(remote, paths or (), to, force, server, python, built)
        screen.finish(pulled, draw_pulled, pulled.problem)

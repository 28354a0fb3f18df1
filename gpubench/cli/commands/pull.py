from pathlib import Path
from typing import Annotated

import typer

from gpubench.cli import completion, options
from gpubench.render.files import draw_pulled
from gpubench.workflows.hostfiles.pull import pull

PANEL = "Look around the host"
EXAMPLES = """
# A file of an installed package, to read or to patch
gpubench pull sglang:srt/server_args.py
# Files that a program wrote
gpubench pull 'out/*.json' -o results
# The run of a `bench --detach`
gpubench pull
"""

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH]...",
        help="Files, folders or globs from the host's `dir`, or `package:path`.",
    ),
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        "--to",
        metavar="PATH",
        help="The folder to write to. Default: .gpubench/pulled/HOST.",
    ),
]
Server = Annotated[
    str | None,
    typer.Option(
        "--server",
        metavar="SERVER",
        help="Fetch this server's logs and artifacts.",
        autocompletion=completion.of("servers"),
    ),
]
Built = Annotated[
    bool,
    typer.Option("--built", help="Fetch what `build` made: all, or the outputs that you name."),
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace files that you changed, keeping each as FILE.mine.")
]


def command(
    context: typer.Context,
    paths: Paths = None,
    server: Server = None,
    built: Built = False,
    output: Output = None,
    force: Force = False,
    python: options.Python = None,
    host: options.Host = None,
    as_json: options.Json = False,
) -> None:
    """Fetch files from the host, or else the runs that finished while you were away."""
    screen = options.terminal(context, as_json)
    with options.connect(screen, host) as remote:
        pulled = pull(remote, paths or (), output, force, server, python, built)
        screen.finish(pulled, draw_pulled, pulled.problem)

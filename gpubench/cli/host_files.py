"""What the commands that look at the host's files have in common."""

from typing import Annotated

import typer

PANEL = "Look around the host"

Python = Annotated[
    str | None,
    typer.Option(
        "--python",
        metavar="PATH",
        help="The host's interpreter that has the package. Default: its `python`.",
    ),
]

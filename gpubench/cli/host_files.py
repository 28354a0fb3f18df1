"""What the commands that look at the host's files have in common."""

from typing import Annotated

import typer

PANEL = "Look around the host"

Python = Annotated[
    str | None,
    typer.Option(
        "--python",
        metavar="PATH",
        help="The Python on the host that has the package. Default: `python` in hosts.yaml.",
    ),
]

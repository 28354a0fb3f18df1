"""What the commands that look at the host's files have in common."""

from typing import Annotated

import typer

from gpubench.agent.errors import BadInput
from gpubench.cli import options
from gpubench.render.terminal import Terminal
from gpubench.workflows.remote import Remote

PANEL = "Look around the host"

Python = Annotated[
    str | None,
    typer.Option(
        "--python",
        metavar="PATH",
        help="The host's interpreter that has the package. Default: its `python`.",
    ),
]


def connect(screen: Terminal, host: str | None, python: str | None) -> Remote:
    """`python` only finds packages: the agent runs where it always does."""
    if python == "":
        raise BadInput("--python cannot be empty")
    remote = options.connect(screen, host)
    if python:
        remote.site = remote.site._replace(python=python)
    return remote

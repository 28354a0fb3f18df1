from pathlib import Path
from typing import Annotated

import typer

from gpubench.cli import options, process
from gpubench.render.files import draw_initialised
from gpubench.workflows.init import init

PANEL = "Set up"


def command(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    as_json: options.Json = False,
) -> None:
    """Write hosts.yaml, and describe the project's own build or add an example.

    Overwrites nothing. Example: `gpubench init ~/my-engine`
    """
    options.terminal(context, as_json).finish(
        init(process.command_line(), folder), draw_initialised
    )

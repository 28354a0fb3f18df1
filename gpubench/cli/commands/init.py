from pathlib import Path
from typing import Annotated

import typer

from gpubench.cli import options, process
from gpubench.render.files import draw_initialised
from gpubench.workflows.init import init

PANEL = "Set up"
EXAMPLES = """
gpubench init
gpubench init ~/my-engine
"""


def command(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="The project's folder. Default: this one.")
    ] = Path(),
    as_json: options.Json = False,
) -> None:
    """Start a project: write hosts.yaml, and an example kernel if the folder has none.

    A folder that has a build of its own, such as CMake, gets a kernels/build.yaml that describes
    it. Nothing is overwritten.
    """
    options.terminal(context, as_json).finish(
        init(process.command_line(), folder), draw_initialised
    )

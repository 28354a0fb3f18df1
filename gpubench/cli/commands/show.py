from typing import Annotated

import typer

from gpubench.cli import options
from gpubench.render.runs import draw_run
from gpubench.workflows.runs import show

PANEL = "Results"

Run = Annotated[
    str, typer.Argument(metavar="[RUN]", help="An id or either end of one, `last` or `last~N`.")
]


def command(context: typer.Context, run: Run = "last", as_json: options.Json = False) -> None:
    """Show a stored run: its figures, and what ran where."""
    options.terminal(context, as_json).finish(show(run), draw_run)

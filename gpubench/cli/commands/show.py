from typing import Annotated

import typer

from gpubench.cli import completion, formats, options, process
from gpubench.render import spreadsheet
from gpubench.render.runs import draw_run
from gpubench.workflows.runs.browse import for_others, show

PANEL = "Results"
EXAMPLES = """
gpubench show
# The run before the latest, for a pull request
gpubench show last~1 --format markdown
"""

Run = Annotated[
    str,
    typer.Argument(
        metavar="[RUN]",
        help="An id from `runs` or either end of one, `last`, or `last~N` for N runs earlier."
        " Default: last.",
        autocompletion=completion.of("runs"),
    ),
]


def command(
    context: typer.Context,
    run: Run = "last",
    form: formats.Format = formats.Form.TEXT,
    as_json: options.Json = False,
) -> None:
    """Show a stored run: its figures, and what ran where."""
    screen = options.terminal(context, as_json)
    drawer = formats.drawer(form, as_json, draw_run, spreadsheet.of_run)
    shown = show(process.command_line(), run)
    screen.finish(shown if form is formats.Form.TEXT else for_others(shown.run), drawer)

from functools import partial
from typing import Annotated

import typer

from gpubench.cli import completion, formats, options, process
from gpubench.config import units
from gpubench.render import spreadsheet
from gpubench.render.comparison import draw
from gpubench.results.comparison import regression, with_near_misses
from gpubench.workflows.runs import compare

PANEL = "Results"
EXAMPLES = """
# The latest run against the one before it
gpubench compare last~1 last
# For CI: exit 1 if a case is 3% slower
gpubench compare last~1 last --fail-slower 3% --format markdown
"""

A = Annotated[
    str,
    typer.Argument(
        metavar="A",
        help="The earlier run: an id, `last~N`, a run's folder, or the JSON of nvbench or Google"
        " Benchmark.",
        autocompletion=completion.of("runs"),
    ),
]
B = Annotated[
    str | None,
    typer.Argument(
        metavar="[B]",
        help="The later run. Not needed if A is a `bench --against`.",
        autocompletion=completion.of("runs"),
    ),
]
FailSlower = Annotated[
    str | None,
    typer.Option("--fail-slower", metavar="SHARE", help="Exit 1 if B is slower by this, as in 3%."),
]


def command(
    context: typer.Context,
    a: A,
    b: B = None,
    fail_slower: FailSlower = None,
    all_kernels: options.AllKernels = False,
    form: formats.Format = formats.Form.TEXT,
    as_json: options.Json = False,
) -> None:
    """Compare two runs: for each case, B is faster than A, slower, the same, or unsure."""
    screen = options.terminal(context, as_json)
    drawer = formats.drawer(
        form, as_json, partial(draw, all_kernels=all_kernels), spreadsheet.of_comparison
    )
    limit = options.if_given("--fail-slower", fail_slower, units.fraction)
    command_line = process.command_line()
    first = compare.load(command_line, a)
    if b is None:
        compared = compare.stored_within(first)
    else:
        compared = compare.between(first, compare.load(command_line, b), (a, b))
    compared = with_near_misses(compared, limit)
    screen.finish(compared, drawer, regression(compared, limit))

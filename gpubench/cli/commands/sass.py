from functools import partial
from typing import Annotated

import typer

from gpubench.cli import completion, options
from gpubench.cli import kernel_options as kernel
from gpubench.render.sass import draw
from gpubench.workflows.kernels.sass import sass

PANEL = "Kernels"
EXAMPLES = """
gpubench sass saxpy
# How did my edit change one kernel's code?
gpubench sass saxpy wide --arch sm_120 --against HEAD
"""

Name = Annotated[
    str,
    typer.Argument(
        metavar="TARGET",
        help="A target, one of its programs, or libkernels.so.",
        autocompletion=completion.of("targets"),
    ),
]
Pattern = Annotated[
    str | None,
    typer.Argument(
        metavar="[KERNEL]", help="A part of a kernel's name. Default: all of your own kernels."
    ),
]
Ptx = Annotated[bool, typer.Option("--ptx", help="Show PTX in place of machine code.")]
Against = Annotated[
    str | None,
    typer.Option("--against", metavar="REV", help="Show what differs from this git revision."),
]
Counts = Annotated[
    bool, typer.Option("--counts", help="Show only the counts of instructions by kind.")
]


def command(
    context: typer.Context,
    name: Name,
    pattern: Pattern = None,
    ptx: Ptx = False,
    against: Against = None,
    counts: Counts = False,
    host: options.Host = None,
    defines: kernel.Defines = None,
    env: kernel.Env = None,
    archs: kernel.Archs = None,
    jobs: kernel.Jobs = None,
    as_json: options.Json = False,
) -> None:
    """Show a kernel's machine code or PTX with its source lines, and count its instructions."""
    screen = options.terminal(context, as_json)
    request = kernel.with_values(kernel.request("build", None, archs, jobs, False), defines, env)
    with options.connect(screen, host) as remote:
        listings = sass(remote, request._replace(against=against), name, pattern or "", ptx)
    screen.finish(listings, partial(draw, with_code=not counts))

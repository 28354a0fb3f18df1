import re
from typing import Annotated

import typer

from gpubench.cli import options
from gpubench.contract.errors import BadInput
from gpubench.render.inspect import draw
from gpubench.workflows.hostfiles.inspect import inspect

PANEL = "Look around the host"
EXAMPLES = """
# Will this package's kernels run on the host?
gpubench inspect sgl_kernel
# Would one kernel run on another GPU?
gpubench inspect sgl_kernel --arch sm_120 --symbol get_mla_metadata
"""

Targets = Annotated[
    list[str],
    typer.Argument(
        metavar="PATH...", help="A library, folder or wheel on the host, or `package[:path]`."
    ),
]
Archs = Annotated[
    list[str] | None,
    typer.Option(
        "--arch",
        metavar="ARCH",
        help="Judge for these, as in sm_90,sm_120. Default: the host's GPUs.",
    ),
]
Cuda = Annotated[
    str | None,
    typer.Option(
        "--cuda", metavar="VERSION", help="Judge for a driver of this CUDA, such as 12.8."
    ),
]
Symbol = Annotated[
    str | None,
    typer.Option(
        "--symbol",
        metavar="PATTERN",
        help="Find and judge the kernels and exported symbols that match.",
    ),
]


def command(
    context: typer.Context,
    targets: Targets,
    arch: Archs = None,
    cuda: Cuda = None,
    symbol: Symbol = None,
    ignore_case: options.IgnoreCase = False,
    python: options.Python = None,
    host: options.Host = None,
    as_json: options.Json = False,
) -> None:
    """Say whether libraries have code for the host's GPU. Exits 1 unless all of it runs."""
    screen = options.terminal(context, as_json)
    archs = options.architectures(arch)
    release = options.if_given("--cuda", cuda, _release) or ""
    if symbol == "":
        raise BadInput("--symbol cannot be empty", fix="'*' matches every symbol")
    if ignore_case and not symbol:
        raise BadInput("--ignore-case is for --symbol")
    with options.connect(screen, host) as remote:
        inspected = inspect(remote, targets, archs, release, symbol or "", python, ignore_case)
        screen.finish(inspected, draw, inspected.problem)


def _release(text: str) -> str:
    if not re.fullmatch(r"[1-9]\d?\.\d{1,2}", text, re.ASCII):
        raise ValueError("the CUDA version that nvidia-smi shows, such as 12.8")
    return text

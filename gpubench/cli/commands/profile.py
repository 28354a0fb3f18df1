from typing import Annotated

import typer

from gpubench.cli import kernel_options as kernel
from gpubench.cli import options

PANEL = "Kernels"

Name = Annotated[str, typer.Argument(metavar="NAME", help="A target with a bench.")]
Case = Annotated[
    str | None,
    typer.Option("--case", metavar="PATTERN", help="The first case that matches is profiled."),
]
Force = Annotated[bool, typer.Option("--force", help="Even where that stalls a live service.")]


def command(
    context: typer.Context,
    name: Name,
    host: options.Host = None,
    case: Case = None,
    variants: kernel.Variants = None,
    force: Force = False,
    archs: kernel.Archs = None,
    gpus: kernel.Gpus = None,
    timeout: kernel.Timeout = None,
    when_idle: kernel.WhenIdle = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Run one case of a bench under Nsight Compute, and pull the report."""
    screen = options.terminal(context, as_json)
    request = kernel.request("profile", [name], archs, None, False, gpus, timeout)
    request = request.running_with(
        cases=() if case is None else (case,),
        variants=tuple(variants or ()),
        processes=1,
        force=force,
        when_idle=when_idle,
    )
    kernel.carry_out(screen, options.connect(screen, host), request, dry_run)

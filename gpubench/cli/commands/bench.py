from typing import Annotated

import typer

from gpubench.cli import kernel_options as kernel
from gpubench.cli import options

PANEL = "Kernels"

Cases = Annotated[
    list[str] | None,
    typer.Option("--case", metavar="PATTERN", help="Only these cases, such as 'batch=1 S=*'."),
]
Variants = Annotated[
    list[str] | None, typer.Option("--variant", metavar="PATTERN", help="Only these variants.")
]
Processes = Annotated[
    int | None,
    typer.Option("--processes", min=1, help="Runs of each bench. Default: 5, or 1 without a GPU."),
]
Peers = Annotated[bool, typer.Option("--peers", help="Also run the bench_peers*.py scripts.")]


def command(
    context: typer.Context,
    names: kernel.Names = None,
    host: options.Host = None,
    cases: Cases = None,
    variants: Variants = None,
    peers: Peers = False,
    processes: Processes = None,
    archs: kernel.Archs = None,
    gpus: kernel.Gpus = None,
    timeout: kernel.Timeout = None,
    jobs: kernel.Jobs = None,
    rebuild: kernel.Rebuild = False,
    detach: kernel.Detach = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Sync, build and test, then time the kernels and store the run."""
    screen = options.terminal(context, as_json)
    request = kernel.request("bench", names, archs, jobs, rebuild, gpus, timeout)
    running = request.running._replace(
        cases=tuple(cases or ()), variants=tuple(variants or ()), processes=processes
    )
    request = request._replace(peers=peers, running=running)
    kernel.carry_out(screen, options.connect(screen, host), request, dry_run, detach)

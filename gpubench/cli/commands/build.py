from typing import Annotated

import typer

from gpubench.cli import kernel_options as kernel
from gpubench.cli import options

PANEL = "Kernels"
EXAMPLES = """
# Every target
gpubench build
# One target, for a GPU that the host does not have
gpubench build saxpy --arch sm_120 -D TILE=32
"""

Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show each step's command.")]


def command(
    context: typer.Context,
    names: kernel.Names = None,
    host: options.Hosts = None,
    defines: kernel.Defines = None,
    env: kernel.Env = None,
    archs: kernel.Archs = None,
    jobs: kernel.Jobs = None,
    rebuild: kernel.Rebuild = False,
    verbose: Verbose = False,
    all_kernels: options.AllKernels = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Sync, then compile whatever is out of date, and say where the outputs are."""
    screen = options.terminal(context, as_json)
    request = kernel.request("build", names, archs, jobs, rebuild)
    request = kernel.with_values(request, defines, env)
    kernel.carry_out(
        screen, host, request._replace(dry_run=dry_run, verbose=verbose, all_kernels=all_kernels)
    )

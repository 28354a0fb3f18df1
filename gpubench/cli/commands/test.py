import typer

from gpubench.cli import kernel_options as kernel
from gpubench.cli import options

PANEL = "Kernels"


def command(
    context: typer.Context,
    names: kernel.Names = None,
    host: options.Host = None,
    archs: kernel.Archs = None,
    gpus: kernel.Gpus = None,
    timeout: kernel.Timeout = None,
    jobs: kernel.Jobs = None,
    rebuild: kernel.Rebuild = False,
    detach: kernel.Detach = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Sync and build, then run the tests."""
    screen = options.terminal(context, as_json)
    request = kernel.request("test", names, archs, jobs, rebuild, gpus, timeout)
    kernel.carry_out(screen, options.connect(screen, host), request, dry_run, detach)

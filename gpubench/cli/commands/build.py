import typer

from gpubench.cli import kernel_options as kernel
from gpubench.cli import options

PANEL = "Kernels"


def command(
    context: typer.Context,
    names: kernel.Names = None,
    host: options.Hosts = None,
    defines: kernel.Defines = None,
    env: kernel.Env = None,
    archs: kernel.Archs = None,
    jobs: kernel.Jobs = None,
    rebuild: kernel.Rebuild = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Sync, then compile whatever is out of date."""
    screen = options.terminal(context, as_json)
    request = kernel.request("build", names, archs, jobs, rebuild)
    request = kernel.with_values(request, defines, env)
    kernel.carry_out(screen, host, request._replace(dry_run=dry_run))

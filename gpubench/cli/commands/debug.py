from typing import Annotated

import typer

from gpubench.cli import completion, options
from gpubench.cli import kernel_options as kernel
from gpubench.cli.user import LocalUser
from gpubench.render.host import draw_executed
from gpubench.workflows.interactive.debug import debug

PANEL = "Kernels"
EXAMPLES = """
gpubench debug saxpy/test --gpu 1
"""

Name = Annotated[
    str,
    typer.Argument(
        metavar="PROGRAM",
        help="A test or bench, such as saxpy/test, or a target that has one test.",
        autocompletion=completion.of("targets"),
    ),
]
Arguments = Annotated[
    list[str] | None, typer.Argument(metavar="[-- ARGS]", help="More arguments for the program.")
]
Force = Annotated[
    bool,
    typer.Option(
        "--force", help="Debug even on a shared GPU, where a breakpoint stalls the others."
    ),
]


def command(
    context: typer.Context,
    name: Name,
    arguments: Arguments = None,
    force: Force = False,
    host: options.Host = None,
    defines: kernel.Defines = None,
    env: kernel.Env = None,
    archs: kernel.Archs = None,
    gpus: kernel.Gpus = None,
    jobs: kernel.Jobs = None,
    dry_run: options.DryRun = False,
) -> None:
    """Build a program with debug information, and open it in cuda-gdb or gdb on the host."""
    screen = options.terminal(context, as_json=False)
    request = kernel.request("build", None, archs, jobs, False, gpus).running_with(force=force)
    request = kernel.with_values(request, defines, env)._replace(dry_run=dry_run)
    with options.connect(screen, host) as remote:
        executed = debug(remote, request, name, arguments or (), screen.pass_on, LocalUser(screen))
    screen.finish(executed, draw_executed, status=executed.status)

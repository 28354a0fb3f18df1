from typing import Annotated

import typer

from gpubench.cli import completion, options
from gpubench.cli import kernel_options as kernel
from gpubench.cli import server_profile as server
from gpubench.contract.errors import BadInput
from gpubench.contract.recipe import SERVICE
from gpubench.render import kernel_results
from gpubench.workflows.kernels import pipeline
from gpubench.workflows.kernels.profile import is_target

PANEL = "Kernels"
EXAMPLES = """
# A kernel
gpubench profile verify_attn --case 'batch=1 S=4096' --variant flash
# A server that `launch` started
gpubench profile kimi --concurrency 8
"""

Name = Annotated[
    str,
    typer.Argument(
        metavar="TARGET|SERVER",
        help="A target with a bench, a server, or `service`.",
        autocompletion=completion.of("targets", "servers"),
    ),
]
Case = Annotated[
    str | None,
    typer.Option("--case", metavar="PATTERN", help="Profile the first case that matches."),
]
Force = Annotated[
    bool, typer.Option("--force", help="Profile even where that stalls a live service.")
]


def command(
    context: typer.Context,
    name: Name,
    host: options.Host = None,
    force: Force = False,
    case: Case = None,
    variants: kernel.Variants = None,
    defines: kernel.Defines = None,
    env: kernel.Env = None,
    archs: kernel.Archs = None,
    gpus: kernel.Gpus = None,
    timeout: kernel.Timeout = None,
    when_idle: kernel.WhenIdle = False,
    tracing: server.TraceOptions = server.TraceOptions(),
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Find where the time goes, in a kernel or in a server.

    One case of a target's bench is run under Nsight Compute. A server is traced under a short load,
    and its kernels are listed with the lines of Python that launch them.
    """
    screen = options.terminal(context, as_json)
    for_kernel = any((case, variants, defines, env, archs, gpus, timeout, when_idle))
    for_server = tracing != server.TraceOptions()
    if for_kernel and for_server:
        what = "options for a kernel and for a server cannot go together"
        raise BadInput(what, fix="see `gpubench profile --help`")
    remote = options.connect(screen, host)
    if for_kernel or (not for_server and name != SERVICE and is_target(remote, name)):
        request = kernel.request("profile", [name], archs, None, False, gpus, timeout).running_with(
            cases=(case,) if case else (),
            variants=tuple(variants or ()),
            processes=1,
            force=force,
            when_idle=when_idle,
        )
        request = kernel.with_values(request, defines, env)
        with remote:
            result, problem = pipeline.carry_out(remote, request._replace(dry_run=dry_run))
            screen.finish(result, kernel_results.draw, problem)
    server.carry_out(screen, remote, name, tracing, force, dry_run)

from typing import Annotated

import typer

from gpubench.cli import kernel_options as kernel
from gpubench.cli import options, process
from gpubench.config import units
from gpubench.contract.errors import BadInput

PANEL = "Kernels"
EXAMPLES = """
# Every case of one target
gpubench bench saxpy
# Is my edit faster than the last commit?
gpubench bench saxpy --against HEAD
# One case, again at each save
gpubench bench verify_attn --case 'batch=1 S=4096' --watch
"""

Repeats = Annotated[
    int | None,
    typer.Option(
        "--repeats",
        "--processes",
        metavar="N",
        min=1,
        help="How often each bench is run, as a new process. Default: 5, or 1 without a GPU.",
    ),
]
Seed = Annotated[
    int | None,
    typer.Option(
        "--seed",
        metavar="N",
        min=0,
        max=4 * 10**9,
        help="Repeat the inputs of a failed check, which names its seed.",
    ),
]
Peers = Annotated[
    bool, typer.Option("--peers", help="Also time other libraries' kernels, with bench_peers*.py.")
]
Against = Annotated[
    str | None,
    typer.Option("--against", metavar="REV", help="Time this git revision too, and compare."),
]
FailSlower = Annotated[
    str | None,
    typer.Option(
        "--fail-slower", metavar="SHARE", help="With --against: exit 1 if slower by this, as in 3%."
    ),
]
Read = Annotated[
    str | None,
    typer.Option(
        "--read",
        metavar="LOG",
        help="Run nothing: show what `rows` in build.yaml reads from a file or a stored run.",
    ),
]


def command(
    context: typer.Context,
    names: kernel.Names = None,
    host: options.Hosts = None,
    cases: kernel.Cases = None,
    variants: kernel.Variants = None,
    against: Against = None,
    fail_slower: FailSlower = None,
    peers: Peers = False,
    repeats: Repeats = None,
    seed: Seed = None,
    defines: kernel.Defines = None,
    env: kernel.Env = None,
    archs: kernel.Archs = None,
    gpus: kernel.Gpus = None,
    duty: kernel.Duty = None,
    when_idle: kernel.WhenIdle = False,
    patience: kernel.Patience = None,
    timeout: kernel.Timeout = None,
    jobs: kernel.Jobs = None,
    rebuild: kernel.Rebuild = False,
    watch: kernel.Watch = False,
    detach: kernel.Detach = False,
    read: Read = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Sync, build and test, then time the kernels and store the run."""
    screen = options.terminal(context, as_json)
    if read is not None:
        choosing = (host, cases, variants, against, fail_slower, peers, defines, env, archs, gpus)
        running = (repeats, duty, when_idle, patience, timeout, jobs, rebuild, watch, detach)
        if any(choosing) or any(running) or seed is not None:
            fix = "give it only the names of targets, and --json"
            raise BadInput("--read runs nothing, so it takes no option of a run", fix=fix)
        from gpubench.render import reading as drawing
        from gpubench.render.progress import Narrator
        from gpubench.workflows.kernels import reading

        result = reading.read(process.command_line(), names or (), read, Narrator(screen))
        screen.finish(result, drawing.draw, result.problem)
    request = kernel.request("bench", names, archs, jobs, rebuild, gpus, timeout)
    request = kernel.with_values(request, defines, env)
    request = kernel.beside_others(request, duty, when_idle, patience).running_with(
        cases=tuple(cases or ()), variants=tuple(variants or ()), processes=repeats, seed=seed
    )
    request = request._replace(peers=peers, against=against)
    if fail_slower is not None:
        if against is None or detach:
            fix = "`gpubench compare --fail-slower` judges stored runs"
            raise BadInput("--fail-slower needs --against, and cannot go with --detach", fix=fix)
        limit = options.parsed("--fail-slower", fail_slower, units.fraction)
        request = request._replace(fail_slower=limit)
    kernel.carry_out(screen, host, request._replace(dry_run=dry_run, detach=detach), watch)

from typing import Annotated, NoReturn

import typer

from gpubench.cli import completion, options
from gpubench.cli import kernel_options as kernel
from gpubench.config import parameters, units
from gpubench.contract.errors import BadInput
from gpubench.render import tune_results
from gpubench.render.terminal import Terminal
from gpubench.render.tuning_progress import TuningNarrator
from gpubench.workflows.hosts.remote import Work
from gpubench.workflows.kernels import tune as search

PANEL = "Kernels"
EXAMPLES = """
# Try six combinations, and keep the winner for later builds
gpubench tune gemm --param TILE=16,32,64 --param STAGES=2,3 --save
# Search the values in build.yaml's `tune` for ten minutes
gpubench tune gemm --budget 10m
"""

Name = Annotated[
    str,
    typer.Argument(
        metavar="TARGET", help="A target with a bench.", autocompletion=completion.of("targets")
    ),
]
Params = Annotated[
    list[str] | None,
    typer.Option(
        "--param",
        metavar="NAME=A,B",
        help="A macro and the values to try. Default: the target's `tune` in build.yaml.",
    ),
]
Budget = Annotated[
    str | None,
    typer.Option(
        "--budget",
        metavar="DURATION",
        help="The time for the whole search. Default: try every combination.",
    ),
]
Save = Annotated[
    bool, typer.Option("--save", help="Have later builds for this kind of GPU use the winner.")
]
Resume = Annotated[bool, typer.Option("--resume", help="Go on from the last search of this code.")]
Attach = Annotated[bool, typer.Option("--attach", help="Follow a detached search, and store it.")]
Stop = Annotated[bool, typer.Option("--stop", help="End a detached search, and store it.")]
Repeats = Annotated[
    int | None,
    typer.Option(
        "--repeats",
        "--processes",
        metavar="N",
        min=2,
        help="How often each of the best few is timed again. Default: 5.",
    ),
]
Timeout = Annotated[
    str | None,
    typer.Option(
        "--timeout",
        metavar="DURATION",
        help="End a test or bench that takes longer. Default: when it seems to hang.",
    ),
]
CompileTimeout = Annotated[
    str | None,
    typer.Option(
        "--compile-timeout",
        metavar="DURATION",
        help="End a compiler that takes longer. Default: 10m, or 1h for a target's own build.",
    ),
]


def command(
    context: typer.Context,
    name: Name,
    params: Params = None,
    budget: Budget = None,
    save: Save = False,
    resume: Resume = False,
    host: options.Host = None,
    cases: kernel.Cases = None,
    variants: kernel.Variants = None,
    repeats: Repeats = None,
    defines: kernel.Defines = None,
    env: kernel.Env = None,
    archs: kernel.Archs = None,
    gpus: kernel.Gpus = None,
    duty: kernel.Duty = None,
    when_idle: kernel.WhenIdle = False,
    patience: kernel.Patience = None,
    timeout: Timeout = None,
    compile_timeout: CompileTimeout = None,
    jobs: kernel.Jobs = None,
    detach: kernel.Detach = False,
    attach: Attach = False,
    stop: Stop = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Find the values of a target's macros that make it fastest.

    Each combination is built, checked and timed. The best few are then timed again, against the
    values that the target has now.
    """
    screen = options.terminal(context, as_json)
    if attach or stop:
        options.refuse_others(context, "stop" if stop else "attach", {"name", "save"})
        _carry_out(screen, host, name, lambda remote: search.attach(remote, name, stop, save))
    if save and detach:
        fix = f"`gpubench tune {name} --attach --save` saves the winner afterwards"
        raise BadInput("--save cannot go with --detach", fix=fix)
    asked = kernel.request("bench", [name], archs, jobs, False, gpus, timeout)
    asked = kernel.beside_others(kernel.with_values(asked, defines, env), duty, when_idle, patience)
    asked = asked.running_with(
        cases=tuple(cases or ()), variants=tuple(variants or ()), processes=repeats
    )
    space: dict[str, tuple[str, ...]] = {}
    for macro, values in (
        options.parsed("--param", text, parameters.choices) for text in params or ()
    ):
        space[macro] = tuple(dict.fromkeys(space.get(macro, ()) + values))
    request = search.TuneRequest(
        asked._replace(detach=detach, dry_run=dry_run),
        space,
        options.if_given("--budget", budget, units.seconds),
        save,
        resume,
        options.if_given("--compile-timeout", compile_timeout, units.seconds),
    )
    _carry_out(screen, host, name, lambda remote: search.tune(remote, request))


def _carry_out(screen: Terminal, host: str | None, name: str, work: Work) -> NoReturn:
    with options.connect(screen, host, narrator=TuningNarrator) as remote:
        result, problem = work(remote)
        screen.finish(result, lambda shown: tune_results.draw(shown, name), problem)

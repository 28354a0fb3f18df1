"""What `build`, `test` and `bench` have in common."""

from typing import Annotated, NoReturn

import typer

from gpubench.cli import completion
from gpubench.cli.fleet import on_hosts
from gpubench.cli.options import architectures, hosts_named, if_given, parsed
from gpubench.config import hosts, parameters, units
from gpubench.contract.errors import BadInput
from gpubench.contract.kernels import Goal, RunSettings
from gpubench.contract.site import is_set_by_gpubench
from gpubench.render import kernel_results
from gpubench.render.terminal import Terminal
from gpubench.workflows.kernels import pipeline
from gpubench.workflows.kernels.building import KernelRequest

_BUILDING, _GPU = "Building", "Choosing and sharing a GPU"

Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[TARGET]...",
        help="As `gpubench targets` lists them. Default: all.",
        autocompletion=completion.of("targets"),
    ),
]
Archs = Annotated[
    list[str] | None,
    typer.Option(
        "--arch",
        metavar="ARCH",
        help="Compile for these, as in sm_90,sm_120a. Default: the host's `arch`, or its GPUs.",
        rich_help_panel=_BUILDING,
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        "-j",
        metavar="N",
        min=1,
        help="How many compilers run at once. Default: the host's cores, up to 16.",
        rich_help_panel=_BUILDING,
    ),
]
Rebuild = Annotated[
    bool,
    typer.Option(
        "--rebuild", help="Compile everything again, without the cache.", rich_help_panel=_BUILDING
    ),
]
Defines = Annotated[
    list[str] | None,
    typer.Option(
        "--define",
        "-D",
        metavar="NAME=VALUE",
        help="Define a macro, for this command only.",
        rich_help_panel=_BUILDING,
    ),
]
Env = Annotated[
    list[str] | None,
    typer.Option(
        "--env",
        metavar="NAME=VALUE",
        help="Set an environment variable on the host, for this command only.",
    ),
]
Gpus = Annotated[
    list[str] | None,
    typer.Option(
        "--gpu",
        metavar="GPU",
        help="Its number in `gpubench gpus`, or its UUID. Default: any that the host allows.",
        rich_help_panel=_GPU,
    ),
]
Timeout = Annotated[
    str | None,
    typer.Option(
        "--timeout", metavar="DURATION", help="End a test or bench that takes longer. Default: 10m."
    ),
]
Detach = Annotated[
    bool, typer.Option("--detach", help="Leave it running on the host; `pull` fetches the run.")
]
Watch = Annotated[
    bool, typer.Option("--watch", help="Run again at each save, and show what changed.")
]
Cases = Annotated[
    list[str] | None,
    typer.Option("--case", metavar="PATTERN", help="Time only these cases, such as 'batch=1 S=*'."),
]
Variants = Annotated[
    list[str] | None,
    typer.Option(
        "--variant", metavar="NAME", help="Time only these variants of the kernel; * is a wildcard."
    ),
]
Duty = Annotated[
    str | None,
    typer.Option(
        "--duty",
        metavar="SHARE",
        help="The most to use of a shared GPU's time. Default: the host's `duty`, or 5%.",
        rich_help_panel=_GPU,
    ),
]
WhenIdle = Annotated[
    bool,
    typer.Option(
        "--when-idle",
        help="Start each program only when the host's service has no request.",
        rich_help_panel=_GPU,
    ),
]
Patience = Annotated[
    str | None,
    typer.Option(
        "--patience",
        metavar="DURATION",
        help="How long a program without the harness, which cannot keep to --duty, waits for a"
        " shared GPU to be quiet. Default: 1m.",
        rich_help_panel=_GPU,
    ),
]


def cards(gpus: list[str] | None) -> tuple[str, ...]:
    names = (name for text in gpus or () for name in text.split(","))
    return tuple(parsed("--gpu", name, hosts.gpu_name) for name in names)


def request(
    goal: Goal,
    names: list[str] | None,
    archs: list[str] | None,
    jobs: int | None,
    rebuild: bool,
    gpus: list[str] | None = None,
    timeout: str | None = None,
) -> KernelRequest:
    return KernelRequest(
        goal,
        tuple(names or ()),
        architectures(archs),
        jobs,
        rebuild,
        cards(gpus),
        running=RunSettings(timeout_s=if_given("--timeout", timeout, units.seconds)),
    )


def with_values(
    asked: KernelRequest, defines: list[str] | None, env: list[str] | None
) -> KernelRequest:
    variables = dict(parsed("--env", text, parameters.assignment) for text in env or ())
    for name in variables:
        if is_set_by_gpubench(name):
            fix = "use the option for it, such as --gpu, --duty or -D"
            raise BadInput(f"--env cannot set {name}, which is gpubench's to set", fix=fix)
    macros = dict(parsed("-D", text, parameters.definition) for text in defines or ())
    return asked._replace(defines=macros, env=variables)


def beside_others(
    asked: KernelRequest, duty: str | None, when_idle: bool, patience: str | None
) -> KernelRequest:
    if duty is not None:
        asked = asked._replace(duty=parsed("--duty", duty, hosts.duty))
    if patience is not None:
        asked = asked.running_with(patience_s=parsed("--patience", patience, units.seconds))
    return asked.running_with(when_idle=when_idle)


def carry_out(
    screen: Terminal, named: list[str] | None, asked: KernelRequest, watch: bool = False
) -> NoReturn:
    hosts = hosts_named(named)
    if watch:
        from gpubench.cli.watch import watch as keep_running

        if screen.as_json or asked.dry_run or asked.detach or "," in (hosts or ""):
            raise BadInput("--watch cannot go with --json, --dry-run, --detach or several hosts")
        keep_running(screen, asked, hosts)
    on_hosts(screen, lambda remote: pipeline.carry_out(remote, asked), kernel_results.draw, hosts)

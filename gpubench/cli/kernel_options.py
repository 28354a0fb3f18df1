"""What `build`, `test` and `bench` have in common."""

from typing import Annotated, NoReturn

import typer

from gpubench.agent.kernels.plan import Goal, Running
from gpubench.cli.options import parsed
from gpubench.config import hosts, units
from gpubench.render import build as render_build
from gpubench.render.terminal import Terminal
from gpubench.workflows import kernels
from gpubench.workflows.kernels import Request
from gpubench.workflows.remote import Remote

Names = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME]...", help="Targets. Default: all.")
]
Archs = Annotated[
    list[str] | None,
    typer.Option(
        "--arch",
        metavar="ARCH",
        help="Such as sm_120 or sm_90,sm_120a. Default: the host's `arch`, or its GPUs.",
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, help="Compilers at once. Default: the cores, up to 16."),
]
Rebuild = Annotated[bool, typer.Option("--rebuild", help="Take nothing from the cache.")]
Gpus = Annotated[
    list[str] | None,
    typer.Option("--gpu", metavar="GPU", help="A number or UUID, in place of the host's `gpus`."),
]
Timeout = Annotated[
    str | None,
    typer.Option("--timeout", metavar="DURATION", help="For each process. Default: 10m."),
]
Detach = Annotated[
    bool, typer.Option("--detach", help="Leave it running on the host; `pull` fetches the run.")
]


def request(
    goal: Goal,
    names: list[str] | None,
    archs: list[str] | None,
    jobs: int | None,
    rebuild: bool,
    gpus: list[str] | None = None,
    timeout: str | None = None,
) -> Request:
    wanted = (arch for text in archs or () for arch in parsed("--arch", text, units.architectures))
    cards = (name for text in gpus or () for name in text.split(","))
    timeout_s = None if timeout is None else parsed("--timeout", timeout, units.seconds)
    return Request(
        goal,
        tuple(names or ()),
        tuple(dict.fromkeys(wanted)),
        jobs,
        rebuild,
        tuple(parsed("--gpu", name, hosts.gpu_name) for name in cards),
        running=Running(timeout_s=timeout_s),
    )


def carry_out(
    screen: Terminal, remote: Remote, asked: Request, dry_run: bool, detach: bool = False
) -> NoReturn:
    with remote:
        if dry_run:
            screen.finish(kernels.preview(remote, asked), render_build.draw_preview)
        prepared = kernels.prepare(remote, asked)
        if asked.goal == "build":
            built = kernels.build(remote, prepared)
            screen.finish(built, render_build.draw, built.problem)

        from gpubench.render import runs as render_runs
        from gpubench.workflows import measure

        if detach:
            screen.finish(measure.detach(remote, prepared), render_runs.draw_detached)
        shown = measure.run(remote, prepared)
        screen.finish(shown, render_runs.draw_outcome, shown.run.problem)

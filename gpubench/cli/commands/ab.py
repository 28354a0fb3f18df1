from pathlib import Path
from typing import Annotated, NoReturn

import typer

from gpubench.cli import options, process
from gpubench.cli.load_options import LoadOptions
from gpubench.config import recipes, variations
from gpubench.contract.errors import BadInput
from gpubench.contract.server_state import Permissions
from gpubench.render.ab import TrialNarrator, draw_detached, draw_forecast
from gpubench.render.runs import draw_outcome
from gpubench.render.terminal import Terminal
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.runs.collect import Detached
from gpubench.workflows.servers import ab, launch, traffic

PANEL = "Servers"
EXAMPLES = """
# Does an 8-bit KV cache make the server faster?
gpubench ab recipes/llama.yaml --vary args.cache-type-k=f16,q8_0 --rounds 3
# Which of the recipe's variants corrupt conversations?
gpubench ab recipes/pd.yaml --sessions 60 --turns 4
# Follow the run that is under way
gpubench ab --attach
"""


def _flag(name: str, text: str) -> object:
    return typer.Option(name, help=text)


def _many(name: str, metavar: str, text: str) -> object:
    return typer.Option(name, metavar=metavar, help=text)


Subject = Annotated[
    str,
    typer.Argument(
        metavar="[RECIPE]",
        help="A file, or a name in recipes/. With --attach, --stop or --resume, give a run's id"
        " instead, or nothing for the latest.",
        show_default=False,
    ),
]
Vary = Annotated[
    list[str] | None,
    _many("--vary", "KEY=A,B", "Try each value of a recipe's key. Several give every combination."),
]
Named = Annotated[
    list[str] | None,
    _many(
        "--variant", "NAME", "One of the recipe's `variants`. Default: all, unless --vary is given."
    ),
]
Set = Annotated[
    list[str] | None, _many("--set", "KEY=VALUE", "Override a recipe's key in every variant.")
]
Rounds = Annotated[
    int,
    typer.Option(
        "--rounds",
        metavar="N",
        min=1,
        max=1000,
        help="How often each variant is launched. Default: 1.",
    ),
]
Run = Annotated[
    str,
    _many(
        "--run",
        "COMMAND",
        "Measure with this bash line in place of the load. It gets $GPUBENCH_URL.",
    ),
]
Answers = Annotated[
    int,
    typer.Option(
        "--answers",
        metavar="N",
        min=0,
        help="Compare the answers to this many prompts. Default: 8.",
    ),
]
Replace = Annotated[bool, _flag("--replace", "Stop the running server of this name until the end.")]
ReplaceService = Annotated[
    bool, _flag("--replace-service", "Stop the host's live service until the end.")
]
Force = Annotated[bool, _flag("--force", "Launch on occupied GPUs, as `launch --force` does.")]
Detach = Annotated[bool, _flag("--detach", "Leave it running on the host; --attach follows it.")]
Attach = Annotated[bool, _flag("--attach", "Follow a run again, and store it.")]
Stop = Annotated[bool, _flag("--stop", "End a run, and store what it has finished.")]
Resume = Annotated[bool, _flag("--resume", "Do what a stopped run left undone.")]


def command(
    context: typer.Context,
    subject: Subject = "",
    host: options.Host = None,
    vary: Vary = None,
    named: Named = None,
    overrides: Set = None,
    rounds: Rounds = 1,
    run: Run = "",
    answers: Answers = 8,
    shape: LoadOptions = LoadOptions(),
    replace: Replace = False,
    replace_service: ReplaceService = False,
    force: Force = False,
    detach: Detach = False,
    attach: Attach = False,
    stop: Stop = False,
    resume: Resume = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Launch a recipe's variants one by one, and compare their speed and their answers.

    Each variant gets the same load, as from `gpubench load`. The host does all of it, so the run
    goes on if your laptop disconnects.
    """
    screen, command_line = options.terminal(context, as_json), process.command_line()
    consent = Permissions(replace=replace, replace_service=replace_service, force=force)
    if attach or stop or resume:
        _refuse_others(context, "resume" if resume else "stop" if stop else "attach")
        with options.connect(screen, host, narrator=TrialNarrator) as remote:
            if resume:
                job = ab.resume(remote, subject, consent, traffic.api_key(shape.api_key_env))
            else:
                job = ab.find(remote, subject)
            _await(screen, remote, job, detach, stop)
    if not subject:
        raise BadInput("name a recipe", fix="see `gpubench ab --help`")
    if run and shape.shapes_a_load():
        raise BadInput("--run takes the place of the load, so the load's options would do nothing")
    file = recipes.locate(Path(subject), command_line.root())
    found = variations.load(file, named or (), vary or (), overrides or ())
    sent = traffic.prepare(command_line, shape.request(usual_repeats=5))
    request = ab.AbRequest(found, sent, rounds, run, answers, consent)
    host = launch.host_for(found[0].recipe, host)
    with options.connect(screen, host, narrator=TrialNarrator) as remote:
        if dry_run:
            screen.finish(ab.forecast(remote, request), draw_forecast)
        _await(screen, remote, ab.start(remote, request), detach)


def _await(
    screen: Terminal, remote: Remote, job: str, detach: bool, stop: bool = False
) -> NoReturn:
    if detach:
        screen.finish(Detached(remote.host.name, job), draw_detached)
    shown, problem = ab.stop(remote, job) if stop else ab.follow(remote, job)
    screen.finish(shown, draw_outcome, problem)


def _refuse_others(context: typer.Context, action: str) -> None:
    allowed = {"subject"}
    if action == "resume":
        allowed |= {"replace", "replace_service", "force", "detach", "api_key_env"}
    options.refuse_others(context, action, allowed)

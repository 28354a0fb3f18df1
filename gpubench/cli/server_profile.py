"""The half of `profile` that traces a server."""

from typing import Annotated, NamedTuple, NoReturn

import typer

from gpubench.cli.load_options import API_KEY_HELP
from gpubench.cli.options import parsed
from gpubench.config import units
from gpubench.contract.recipe import SERVICE
from gpubench.render.ab import TrialNarrator, draw_preview
from gpubench.render.runs import draw_outcome
from gpubench.render.terminal import Terminal
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.servers import load, traffic

_PANEL = "For a server"


def _count(flag: str, text: str, default: int) -> object:
    text = f"{text} Default: {default}."
    return typer.Option(flag, min=1, max=1 << 24, metavar="N", help=text, rich_help_panel=_PANEL)


Concurrency = Annotated[
    int | None, _count("--concurrency", "Requests at once.", traffic.TRACED_STREAMS)
]
InputLen = Annotated[
    int | None, _count("--input-len", "Tokens in each prompt.", traffic.TRACED_INPUT_LEN)
]
OutputLen = Annotated[
    int | None, _count("--output-len", "Tokens in each answer.", traffic.TRACED_OUTPUT_LEN)
]
TraceDir = Annotated[
    str | None,
    typer.Option(
        "--trace-dir",
        metavar="DIR",
        help="Where on the host the server writes traces, if gpubench cannot choose or tell.",
        rich_help_panel=_PANEL,
    ),
]
ApiKeyEnv = Annotated[
    str | None,
    typer.Option("--api-key-env", metavar="VARIABLE", help=API_KEY_HELP, rich_help_panel=_PANEL),
]
Stacks = Annotated[
    bool | None,
    typer.Option(
        "--stacks/--no-stacks",
        help="Record Python's calls, for source lines. They can take gigabytes of the server's"
        " memory, so `service` gets them only if you ask.",
        rich_help_panel=_PANEL,
    ),
]
MaxMemory = Annotated[
    str | None,
    typer.Option(
        "--max-memory",
        metavar="SIZE",
        help="End the recording before Python's calls could take more of the host's memory."
        " Default: half of what is free.",
        rich_help_panel=_PANEL,
    ),
]


class TraceOptions(NamedTuple):
    """A group of options; see `option_groups`."""

    concurrency: Concurrency = None
    input_len: InputLen = None
    output_len: OutputLen = None
    trace_dir: TraceDir = None
    api_key_env: ApiKeyEnv = None
    stacks: Stacks = None
    max_memory: MaxMemory = None


def carry_out(
    screen: Terminal, remote: Remote, name: str, given: TraceOptions, force: bool, dry_run: bool
) -> NoReturn:
    request = traffic.TrafficRequest(
        (given.concurrency,) if given.concurrency else (),
        input_len=given.input_len,
        output_len=given.output_len,
        api_key_env=given.api_key_env,
        stacks=name != SERVICE if given.stacks is None else given.stacks,
    )
    sent = traffic.prepare(remote.command_line, traffic.for_a_trace(request))
    max_memory = parsed("--max-memory", given.max_memory or "0", units.size)
    remote.emit = TrialNarrator(screen)
    with remote:
        if dry_run:
            screen.finish(load.preview(remote, name, sent, force), draw_preview)
        shown = load.profile(remote, name, sent, force, given.trace_dir or "", max_memory)
        screen.finish(shown, draw_outcome, shown.run.problem)

"""What several commands have in common."""

from collections.abc import Callable, Collection
from typing import Annotated, TypeVar

import typer

from gpubench.cli import completion, process
from gpubench.config import units
from gpubench.contract.errors import BadInput
from gpubench.contract.events import Emit
from gpubench.render.progress import Narrator
from gpubench.render.terminal import Terminal
from gpubench.workflows.hosts.remote import Remote

T = TypeVar("T")

_HOST_HELP = "A host in hosts.yaml. Default: $GPUBENCH_HOST, the last synced, or its `default`."
_HOSTS_HELP = f"{_HOST_HELP} Several, as in a,b, work at once."
_hosts = completion.of("hosts")

Host = Annotated[
    str | None, typer.Option("--host", metavar="HOST", help=_HOST_HELP, autocompletion=_hosts)
]
Hosts = Annotated[
    list[str] | None,
    typer.Option("--host", metavar="HOST", help=_HOSTS_HELP, autocompletion=_hosts),
]
HostArgument = Annotated[
    str | None,
    typer.Argument(metavar="[HOST]", help="Short for --host HOST.", autocompletion=_hosts),
]
Server = Annotated[
    str,
    typer.Argument(
        metavar="SERVER",
        help="Its name in `ps`, or `service` for the one that hosts.yaml describes.",
        autocompletion=completion.of("servers"),
    ),
]
Python = Annotated[
    str | None,
    typer.Option(
        "--python",
        metavar="PATH",
        help="The Python on the host that has the package. Default: `python` in hosts.yaml.",
    ),
]
IgnoreCase = Annotated[bool, typer.Option("--ignore-case", "-i", help="Match either case.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]
AllKernels = Annotated[
    bool, typer.Option("--all-kernels", help="Show the kernels of libraries too, such as CUB's.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the plan, and change nothing.")]


def terminal(context: typer.Context, as_json: bool) -> Terminal:
    screen: Terminal = context.obj
    screen.as_json = as_json
    return screen


def refuse_others(context: typer.Context, action: str, beside: Collection[str]) -> None:
    """A run keeps the plan that it began with, so most options would be ignored in silence."""
    allowed = {action, "host", "as_json", *beside}
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name not in allowed and source and source.name == "COMMANDLINE":
            raise BadInput(f"{option.opts[0]} does not go with --{action}")


def host_named(*places: str | None) -> str | None:
    """`places` are where a command line can name its host."""
    given = sorted({name for name in places if name is not None})
    if len(given) > 1 or given == [""]:
        raise BadInput(f"name one host, not {' and '.join(map(repr, given))}")
    return given[0] if given else None


def hosts_named(option: list[str] | None, argument: str | None = None) -> str | None:
    """With commas between them: `--host a --host b` is `--host a,b`."""
    return host_named(argument, ",".join(option) if option else None)


def connect(
    screen: Terminal, *places: str | None, narrator: Callable[[Terminal], Emit] = Narrator
) -> Remote:
    name = host_named(*places)
    if name and "," in name:
        raise BadInput(
            "this acts on one host", fix="sync, build, test, bench and gpus take several"
        )
    return Remote.open(process.command_line(), name, narrator(screen))


def architectures(texts: list[str] | None) -> tuple[str, ...]:
    """Of `--arch`, each once."""
    archs = (arch for text in texts or () for arch in parsed("--arch", text, units.architectures))
    return tuple(dict.fromkeys(archs))


def limit(text: str) -> int:
    """Of `--limit`, where 0 stands for all."""
    return parsed("--limit", text, units.count_or_all) or 0


def if_given(flag: str, text: str | None, parse: Callable[[str], T]) -> T | None:
    return None if text is None else parsed(flag, text, parse)


def parsed(flag: str, text: str, parse: Callable[[str], T]) -> T:
    """With one of the parsers in config/units.py."""
    try:
        return parse(text)
    except ValueError as error:
        raise BadInput(f"{flag} must be {error}, not {text!r}") from None

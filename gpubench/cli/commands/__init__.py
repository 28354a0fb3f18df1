"""One module per command, named after it: a function `command`, its `PANEL` and its `EXAMPLES`."""

import os
from importlib import import_module
from typing import Annotated

import typer

from gpubench import __version__
from gpubench.cli.help import WIDTH, Command, Group
from gpubench.cli.option_groups import expanded

_PANELS = ("Set up", "Kernels", "Results", "Servers", "Look around the host")
# Commands whose own options end at their first argument.
_TAKES_A_COMMAND = {"allow_interspersed_args": False}


def application(first_word: str) -> typer.Typer:
    """With only the command that is being run, where that is known: the rest need no import."""
    files = sorted(os.listdir(os.path.dirname(__file__)))
    names = [file[:-3] for file in files if file.endswith(".py") and not file.startswith("_")]
    chosen = first_word if first_word in names else None
    app = typer.Typer(
        name=chosen,
        add_completion=chosen is None,
        pretty_exceptions_enable=False,
        cls=Group,
        rich_markup_mode=None,
        context_settings={"max_content_width": WIDTH},
    )
    app.callback(invoke_without_command=True)(_gpubench)
    modules = {
        name: import_module(f"{__name__}.{name}") for name in ([chosen] if chosen else names)
    }
    for name, module in sorted(modules.items(), key=lambda item: _PANELS.index(item[1].PANEL)):
        settings = _TAKES_A_COMMAND if name == "exec" else None
        register = app.command(
            name,
            cls=Command,
            epilog=module.EXAMPLES,
            rich_help_panel=module.PANEL,
            context_settings=settings,
        )
        register(expanded(module.command))
    return app


def _gpubench(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Build, test and time CUDA kernels on a GPU host that is busy serving a model.

    Start with `gpubench init`. For a command's options and examples: `gpubench COMMAND --help`.
    """
    if version:
        typer.echo(f"gpubench {__version__}")

from typing import Annotated, Literal

import typer

from gpubench.cli import kernel_options as kernel
from gpubench.cli import options, process

PANEL = "Kernels"
EXAMPLES = """
gpubench test
# Look for races in shared memory
gpubench test saxpy --tool racecheck
# Pass arguments to a target's pytest
gpubench test ops -- -k softmax
"""

Sanitize = Annotated[
    bool, typer.Option("--sanitize", help="Run the tests under compute-sanitizer's memcheck.")
]
Tool = Annotated[
    Literal["memcheck", "racecheck", "initcheck", "synccheck"] | None,
    typer.Option(
        "--tool",
        metavar="TOOL",
        help="Run them under this tool of compute-sanitizer: memcheck, racecheck, initcheck or"
        " synccheck.",
    ),
]


def command(
    context: typer.Context,
    names: kernel.Names = None,
    host: options.Hosts = None,
    sanitize: Sanitize = False,
    tool: Tool = None,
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
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Sync and build, then run the tests. Each test is given the arguments that follow `--`."""
    screen = options.terminal(context, as_json)
    names, arguments = _apart(names or [], process.command_line().words)
    request = kernel.request("test", names, archs, jobs, rebuild, gpus, timeout)
    request = request._replace(arguments=arguments)
    request = kernel.with_values(request, defines, env)
    request = kernel.beside_others(request, duty, when_idle, patience)
    request = request.running_with(sanitizer=tool or ("memcheck" if sanitize else ""))
    kernel.carry_out(screen, host, request._replace(dry_run=dry_run, detach=detach), watch)


def _apart(given: list[str], words: tuple[str, ...]) -> tuple[list[str], tuple[str, ...]]:
    """The names and the tests' arguments, which typer hands over as one list."""
    after = words[words.index("--") + 1 :] if "--" in words else ()
    names = given[: len(given) - len(after)]
    # As in `test -- NAME`, where the dashes only end the options.
    are_arguments = names or (after and (after[0].startswith("-") or "::" in after[0]))
    return (names, after) if are_arguments else (given, ())

from typing import Annotated

import typer

from gpubench.cli import options
from gpubench.contract.grep import GrepQuery
from gpubench.render.grep import draw_lines, draw_names
from gpubench.workflows.hostfiles.grep import grep
from gpubench.workflows.hosts.venvs import site_with

PANEL = "Look around the host"
EXAMPLES = """
# In an installed package
gpubench grep 'def forward_decode' sglang:srt/layers
# Fetch the files that match, to edit them
gpubench grep -F '.to(torch.bfloat16)' sglang --include '*.py' --pull
"""

Pattern = Annotated[
    str, typer.Argument(metavar="PATTERN", help="A regular expression, in Python's syntax.")
]
Targets = Annotated[
    list[str],
    typer.Argument(metavar="PATH...", help="A path or glob on the host, or `package[:path]`."),
]
Fixed = Annotated[bool, typer.Option("--fixed", "-F", help="PATTERN is plain text.")]
Around = Annotated[
    int,
    typer.Option(
        "--context", "-C", metavar="N", min=0, max=10_000, help="Lines around a match. Default: 2."
    ),
]
Include = Annotated[
    list[str] | None, typer.Option("--include", metavar="GLOB", help="Only files of this name.")
]
Names = Annotated[bool, typer.Option("--files", "-l", help="Print only the files' names.")]
Limit = Annotated[
    str,
    typer.Option(
        "--limit", "--max", metavar="N", help="Show this many matches, or `all`. Default: 1000."
    ),
]
Pull = Annotated[bool, typer.Option("--pull", help="Fetch the files, and print local paths.")]


def command(
    context: typer.Context,
    pattern: Pattern,
    targets: Targets,
    fixed: Fixed = False,
    ignore_case: options.IgnoreCase = False,
    around: Around = 2,
    include: Include = None,
    names: Names = False,
    limit: Limit = "1000",
    pull: Pull = False,
    python: options.Python = None,
    host: options.Host = None,
    as_json: options.Json = False,
) -> None:
    """Search a folder or a Python package on the host. Exits 1 if nothing matches."""
    screen = options.terminal(context, as_json)
    most = options.limit(limit)
    with options.connect(screen, host) as remote:
        query = GrepQuery(
            site_with(remote, python),
            pattern,
            tuple(targets),
            fixed,
            ignore_case,
            0 if names else around,
            tuple(include or ()),
            most,
            first_only=names,
        )
        searched = grep(remote, query, pull)
        screen.finish(searched, draw_names if names else draw_lines, searched.problem)

import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from gpubench.cli import completion, options, process
from gpubench.render import words
from gpubench.render.progress import Narrator
from gpubench.workflows.runs import report

PANEL = "Results"
EXAMPLES = """
gpubench report --open
# Two runs, compared
gpubench report last~1 last -o faster.html
"""

Run = Annotated[
    str,
    typer.Argument(
        metavar="[RUN]",
        help="An id, `last`, `last~N`, or a run's folder. Default: last.",
        autocompletion=completion.of("runs"),
    ),
]
Later = Annotated[
    str | None,
    typer.Argument(
        metavar="[B]",
        help="A later run to compare RUN with, as `compare` does.",
        autocompletion=completion.of("runs"),
    ),
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="PATH",
        help="The file to write. Default: one in .gpubench/reports/.",
    ),
]
WithDiff = Annotated[
    bool, typer.Option("--diff", help="Include uncommitted changes and pushed patches.")
]
Commits = Annotated[
    int,
    typer.Option(
        "--history",
        metavar="N",
        min=0,
        help="Plot the figures of this many earlier commits. Default: 30.",
    ),
]
Open = Annotated[bool, typer.Option("--open", help="Show it in the browser.")]


def command(
    context: typer.Context,
    run: Run = "last",
    later: Later = None,
    output: Output = None,
    with_diff: WithDiff = False,
    commits: Commits = 30,
    open_it: Open = False,
    as_json: options.Json = False,
) -> None:
    """Write a run or a comparison as one HTML file with plots, which opens without a network."""
    screen, command_line = options.terminal(context, as_json), process.command_line()
    references = [run] if later is None else [run, later]
    gathered = report.gather(command_line, references, with_diff, commits, Narrator(screen))
    from gpubench.render.report.page import page  # `gpubench --help` need not load matplotlib

    written = report.write(command_line, gathered, page(gathered), output)
    if output and output.suffix in (".md", ".csv"):
        screen.say("warning: a report is HTML; `show --format` writes Markdown and CSV", "yellow")
    if open_it and not webbrowser.open(Path(written.path).as_uri()):
        screen.say("warning: found no browser to open it in; BROWSER names one", "yellow")
    screen.finish(written, lambda file: [f"wrote {file.path} ({words.size(file.bytes)})"])

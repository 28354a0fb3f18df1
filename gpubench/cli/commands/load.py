from typing import Annotated

import typer

from gpubench.cli import completion, options, process
from gpubench.cli.load_options import LoadOptions
from gpubench.render.ab import TrialNarrator, draw_preview
from gpubench.render.runs import draw_outcome
from gpubench.workflows.servers import load, traffic

PANEL = "Servers"
EXAMPLES = """
# Three levels of load
gpubench load llama --concurrency 1,8,64 --input-len 1024 --output-len 128
# Do 60 conversations at once come back right?
gpubench load llama --sessions 60 --turns 4
"""

Server = Annotated[
    str,
    typer.Argument(
        metavar="SERVER",
        help="Its name in `ps`, `service`, or a URL as the host sees it.",
        autocompletion=completion.of("servers"),
    ),
]
Force = Annotated[
    bool, typer.Option("--force", help="Send the load even to the host's live service.")
]


def command(
    context: typer.Context,
    server: Server,
    host: options.Host = None,
    shape: LoadOptions = LoadOptions(),
    force: Force = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Measure an OpenAI-compatible server: tokens a second, and how long requests take.

    The requests are sent from the host. TTFT is the time to the first token of an answer, and TPOT
    the time for each later token.
    """
    screen, command_line = options.terminal(context, as_json), process.command_line()
    sent = traffic.prepare(command_line, shape.request())
    with options.connect(screen, host, narrator=TrialNarrator) as remote:
        if dry_run:
            screen.finish(load.preview(remote, server, sent, force), draw_preview)
        shown = load.load(remote, server, sent, force)
        screen.finish(shown, draw_outcome, shown.run.problem)

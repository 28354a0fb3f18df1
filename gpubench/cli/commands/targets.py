import typer

from gpubench.cli import options, process
from gpubench.render.progress import Narrator
from gpubench.render.targets import draw_targets
from gpubench.workflows.kernels.overview import list_targets

PANEL = "Kernels"
EXAMPLES = """
gpubench targets
"""


def command(context: typer.Context, as_json: options.Json = False) -> None:
    """List what the project has to build, with its tests and benches. Needs no host."""
    screen = options.terminal(context, as_json)
    screen.finish(list_targets(process.command_line(), Narrator(screen)), draw_targets)

from pathlib import Path
from typing import Annotated

import typer

from gpubench.cli import options, process
from gpubench.config import recipes
from gpubench.contract.errors import BadInput
from gpubench.contract.server_state import Permissions
from gpubench.render.servers import draw_launched, draw_preview
from gpubench.workflows.servers.launch import host_for, launch, preview

PANEL = "Servers"
EXAMPLES = """
gpubench launch recipes/hello.yaml
# Restart a server with one setting changed, and go back if that fails
gpubench launch glm5-sglang --set args.tp-size=4 --replace --rollback
"""

File = Annotated[Path, typer.Argument(metavar="RECIPE", help="A file, or a name in recipes/.")]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Override a recipe's key, as in args.tp-size=4."
    ),
]
Variant = Annotated[
    str, typer.Option("--variant", metavar="NAME", help="One of the recipe's `variants`.")
]
Detach = Annotated[
    bool, typer.Option("--detach", "--no-wait", help="Return without waiting until it is ready.")
]
Replace = Annotated[
    bool, typer.Option("--replace", help="First stop the running server of this name.")
]
Rollback = Annotated[
    bool, typer.Option("--rollback", help="With --replace: start the old one again if this fails.")
]
ReplaceService = Annotated[
    bool,
    typer.Option("--replace-service", help="Stop the host's live service until this server ends."),
]
Force = Annotated[
    bool,
    typer.Option(
        "--force", help="Start on GPUs that are in use, though the recipe gives no `memory`."
    ),
]


def command(
    context: typer.Context,
    file: File,
    settings: Set = None,
    variant: Variant = "",
    detach: Detach = False,
    replace: Replace = False,
    rollback: Rollback = False,
    replace_service: ReplaceService = False,
    force: Force = False,
    host: options.Host = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Start a server on the host from a recipe, and wait until it is ready or has failed.

    The server keeps running after this command ends, until `gpubench stop`.
    """
    screen = options.terminal(context, as_json)
    if rollback and not replace:
        raise BadInput("--rollback needs --replace", fix="the host's service is always put back")
    recipe = recipes.load(
        recipes.locate(file, process.command_line().root()), settings or (), variant
    )
    consent = Permissions(replace, replace_service, force, rollback)
    with options.connect(screen, host_for(recipe, host)) as remote:
        if dry_run:
            screen.finish(preview(remote, recipe, consent), draw_preview)
        launched = launch(remote, recipe, consent, wait=not detach)
    screen.finish(launched, draw_launched, launched.problem)

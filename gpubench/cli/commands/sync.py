import typer

from gpubench.cli import options
from gpubench.cli.fleet import on_hosts
from gpubench.render.sync import draw
from gpubench.workflows.tree.sync import sync

PANEL = "Kernels"
EXAMPLES = """
gpubench sync ct200
# See what would be sent
gpubench sync --dry-run
"""


def command(
    context: typer.Context,
    name: options.HostArgument = None,
    host: options.Hosts = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Copy the project to a host, and make that the host of later commands.

    Only what has changed is sent. build, test, bench and launch sync by themselves.
    """
    screen = options.terminal(context, as_json)
    hosts = options.hosts_named(host, name)
    alone = "," not in (hosts or "")  # several hosts leave the current one as it is
    on_hosts(screen, lambda remote: (sync(remote, dry_run, alone), None), draw, hosts)

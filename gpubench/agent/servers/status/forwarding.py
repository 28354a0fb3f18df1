"""The host's end of `gpubench forward`."""

import os
import select
from functools import partial
from pathlib import Path
from typing import NoReturn

from gpubench.agent.context import Context
from gpubench.agent.schedulers.choice import scheduler_for
from gpubench.agent.servers.status import queries
from gpubench.contract import frames
from gpubench.contract.site import host_and_port
from gpubench.contract.tunnel import Route, Tunnel


def command(context: Context, route: Route) -> tuple[str, ...]:
    """What starts the host's end; under Slurm, on the node where the server is now."""
    site = route.server.site
    allocation = queries.address(context, route.server).allocation if site.on_slurm else ""
    scheduler = scheduler_for(Path(allocation), site.on_slurm)
    return tuple(scheduler.command(f"{__name__}:serve", route.url))


def serve(url: str) -> NoReturn:
    def read(size: int) -> bytes:
        data = b""
        while len(data) < size:
            heard = select.select([0], [], [], frames.SILENCE_S)[0]
            if not (chunk := os.read(0, size - len(data)) if heard else b""):
                os._exit(0)
            data += chunk
        return data

    Tunnel(partial(frames.write_all, 1), host_and_port(url)).run(read)

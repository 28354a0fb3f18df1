"""Finds the server that a command names, and keeps loads away from the live service."""

from gpubench.agent.context import Context
from gpubench.agent.network import ports
from gpubench.agent.servers.status import queries, state
from gpubench.contract.errors import Failed, Refused
from gpubench.contract.load_plans import LocatedServer, ServerQuery
from gpubench.contract.recipe import SERVICE
from gpubench.contract.servers import ServerRef
from gpubench.contract.site import host_and_port


def locate(context: Context, wanted: ServerQuery) -> LocatedServer:
    """Sends the server nothing. The service is refused under any name, unless forced."""
    site = wanted.site
    if "://" in wanted.server:
        found = LocatedServer(wanted.server)
    else:
        ref = ServerRef(site, wanted.server)
        address = queries.address(context, ref)
        if address.state == "starting":  # whatever answers on its port may not be this server
            fix = "wait until `gpubench ps` says that it is"
            raise Failed(f"{wanted.server} is not ready yet", where=site.name, fix=fix)
        ours = (
            None if wanted.server == SERVICE else ref._replace(launch=state.folder_of(ref).number)
        )
        found = LocatedServer(address.url, address.engine, ours, allocation=address.allocation)
    if not site.service or not _same_server(found.url, site.service.url):
        return found
    if not wanted.force:
        raise Refused(
            f"{wanted.server} is the host's live service, and a load would slow its users",
            where=site.service.url,
            fix="add --force if it can bear that",
        )
    return found._replace(live=True, engine=found.engine or site.service.engine)


def _same_server(url: str, other: str) -> bool:
    same_port = host_and_port(url)[1] == host_and_port(other)[1]
    return same_port and bool(ports.machines(url) & ports.machines(other))

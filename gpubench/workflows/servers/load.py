"""`load` and `profile SERVER`: jobs that measure a server that is already running."""

import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from gpubench.contract.errors import BadInput
from gpubench.contract.jobs import JobKind
from gpubench.contract.load import Workload
from gpubench.contract.load_plans import (
    CHECK_PROFILE,
    LOCATE_SERVER,
    LoadPlan,
    LocatedServer,
    ProfilePlan,
    ServerQuery,
)
from gpubench.contract.servers import LIST_SERVER_NAMES
from gpubench.results import record
from gpubench.results.record import Origin, Serving, Setting
from gpubench.results.store import Store
from gpubench.workflows.hosts import jobs
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.runs import collect
from gpubench.workflows.runs.browse import RunWithFigures, with_figures
from gpubench.workflows.servers.traffic import Traffic


class LoadPreview(NamedTuple):
    """The result under --dry-run."""

    host: str
    url: str
    workload: Workload
    requests: int


def load(remote: Remote, server: str, sent: Traffic, force: bool) -> RunWithFigures:
    plan = LoadPlan(locate(remote, server, force), sent.workload, sent.prompts)
    return _run(remote, "load", server, sent, plan)


def profile(
    remote: Remote, server: str, sent: Traffic, force: bool, folder: str, max_memory: int
) -> RunWithFigures:
    located = locate(remote, server, force)
    plan = ProfilePlan(located, sent.workload, folder, force=force, max_memory=max_memory)
    return _run(remote, "profile", server, sent, remote.call(CHECK_PROFILE, plan))


def preview(remote: Remote, server: str, sent: Traffic, force: bool) -> LoadPreview:
    url = locate(remote, server, force).url
    return LoadPreview(remote.host.name, url, sent.workload, sent.workload.total_requests())


def locate(remote: Remote, server: str, force: bool) -> LocatedServer:
    group, is_path, _ = server.partition("/")
    is_member = is_path and group in remote.call(LIST_SERVER_NAMES, None)
    name = base_url(server) if re.search("[:/]", server) and not is_member else server
    return remote.call(LOCATE_SERVER, ServerQuery(remote.site, name, force))


def base_url(text: str) -> str:
    """People copy a server's address with or without its scheme and /v1."""
    url = text if "://" in text else f"http://{text}"
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = re.fullmatch(r"[!-~]+", url) and not re.search("[@?#]", url)
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            path = re.sub(r"(/v1(/chat)?(/completions)?)?/*$", "", parts.path)
            return f"{parts.scheme}://{parts.netloc}{path}"
    raise BadInput(
        "this is neither a server's name nor a URL such as http://127.0.0.1:30000",
        fix="leave out any query, user or password; --api-key-env passes a key",
    )


def _run(
    remote: Remote, command: str, server: str, sent: Traffic, plan: LoadPlan | ProfilePlan
) -> RunWithFigures:
    kind: JobKind = "load" if isinstance(plan, LoadPlan) else "trace"
    spec = jobs.specify(remote, kind, f"{command} {server}", plan)
    spec = spec._replace(beside=plan.server.allocation)
    run = collect.blank_run(
        remote, spec, command, record.HostRecord(remote.host.name, remote.site.dir)
    )
    origin = Origin(run._replace(serving=Serving(server, sent.workload, (Setting(""),))), {})
    spec = collect.with_origin(spec, origin)
    jobs.leave_secrets(remote, spec, sent.secrets)
    stored = collect.store(remote, origin, lambda take: jobs.run(remote, spec, take))
    return with_figures(Store(remote.project.state), stored)

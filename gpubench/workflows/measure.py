"""Runs a prepared `test` or `bench`, and stores the run."""

from typing import NamedTuple

from gpubench.agent.errors import BadInput
from gpubench.results import record
from gpubench.results.figures import observations
from gpubench.results.record import Origin
from gpubench.results.store import Store
from gpubench.workflows import collect, jobs
from gpubench.workflows.kernels import Prepared, with_local_paths
from gpubench.workflows.provenance import provenance
from gpubench.workflows.remote import Remote
from gpubench.workflows.runs import Shown, shown


class Detached(NamedTuple):
    host: str
    run: str


def run(remote: Remote, prepared: Prepared) -> Shown:
    origin = _origin(remote, prepared)
    spec = collect.with_origin(prepared.spec, origin)
    stored = collect.store(
        remote, origin, lambda take: jobs.run(remote, spec, with_local_paths(prepared, take))
    )
    filters = prepared.plan.running.cases + prepared.plan.running.variants
    if filters and not stored.problem and not observations(stored.hosts[0].revisions[0]):
        raise BadInput(
            f"no case or variant matches {', '.join(filters)}",
            fix="a pattern matches a whole name, or words of it such as 'S=1024'; * is a wildcard",
        )
    return shown(Store(remote.project.state), stored)


def detach(remote: Remote, prepared: Prepared) -> Detached:
    jobs.detach(remote, collect.with_origin(prepared.spec, _origin(remote, prepared)))
    return Detached(remote.host.name, prepared.spec.id)


def _origin(remote: Remote, prepared: Prepared) -> Origin:
    source = provenance(prepared.tree, remote.emit)
    revision = record.Revision(
        "working tree",
        prepared.tree.hash,
        source.commit,
        source.branch,
        "uncommitted.diff" if source.diff else "",
        {
            target.name: target.flags
            for target in prepared.plan.revisions[0].targets
            if not target.make
        },
    )
    host = record.Host(remote.host.name, prepared.synced.dir, revisions=(revision,))
    files = {revision.diff: source.diff} if source.diff else {}
    return Origin(collect.blank_run(prepared.spec, prepared.plan.goal, host), files)

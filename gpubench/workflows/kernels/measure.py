"""Runs a prepared `test` or `bench`, and stores the run."""

import shlex
from functools import partial
from typing import NamedTuple

from gpubench.contract.errors import BadInput
from gpubench.contract.kernels import WORKING_TREE
from gpubench.results import record
from gpubench.results.comparison import Comparison
from gpubench.results.figures import observations
from gpubench.results.record import Origin, Run
from gpubench.results.store import Store
from gpubench.workflows.hosts import jobs
from gpubench.workflows.hosts.remote import Remote
from gpubench.workflows.kernels import building
from gpubench.workflows.kernels.building import Prepared
from gpubench.workflows.runs import collect, compare
from gpubench.workflows.runs.browse import RunWithFigures, with_figures
from gpubench.workflows.runs.collect import Detached
from gpubench.workflows.tree.provenance import provenance


class AgainstResult(NamedTuple):
    """The result of `bench --against`."""

    folder: str
    comparison: Comparison
    run: Run


def run(remote: Remote, prepared: Prepared) -> RunWithFigures:
    origin = origin_of(remote, prepared)
    building.build_before_queueing(remote, prepared)
    spec = collect.with_origin(prepared.spec, origin)
    stored = collect.store(remote, origin, partial(building.run, remote, prepared, spec))
    if not stored.problem:
        _require_a_match(prepared, stored.hosts[0].revisions[0])
    return with_figures(Store(remote.project.state), stored)


def _require_a_match(prepared: Prepared, revision: record.RevisionRecord) -> None:
    """A filter with a typing error must not pass for a run in which nothing failed."""
    filters = prepared.plan.running.cases + prepared.plan.running.variants
    if filters and not observations(revision):
        raise BadInput(
            f"no case or variant matches {', '.join(filters)}",
            fix="a pattern matches a whole name, or words of it such as 'S=1024'; * is a wildcard."
            " `gpubench show` has the names of a run without filters",
        )
    targets = prepared.plan.revisions[0].targets
    all_suites = all(test.framework for target in targets for test in target.tests)
    ran = [process for process in revision.processes if process.log]
    found_none = ran and all(each.status == "skipped" and not each.tests for each in ran)
    if prepared.test_arguments and all_suites and found_none:
        raise BadInput(
            f"no test matches {shlex.join(prepared.test_arguments)}",
            evidence="\n".join(f"{each.name}: {each.reason}" for each in ran),
            fix="`gpubench show` lists the tests of a run that had no such filter",
        )


def against_result(outcome: RunWithFigures) -> AgainstResult:
    return AgainstResult(outcome.folder, compare.within(outcome.run), outcome.run)


def detach(remote: Remote, prepared: Prepared) -> Detached:
    building.build_before_queueing(remote, prepared)
    jobs.detach(remote, collect.with_origin(prepared.spec, origin_of(remote, prepared)))
    return Detached(remote.host.name, prepared.spec.id)


def origin_of(remote: Remote, prepared: Prepared) -> Origin:
    source = provenance(prepared.tree, remote.emit)
    plan = prepared.plan
    working, *others = (
        record.RevisionRecord(
            label,
            revision.tree,
            prepared.against_commit,
            flags={target.name: target.flags for target in revision.targets if not target.make},
            env=tuple(f"{name}={value}" for name, value in plan.building.env.items()),
        )
        for label, revision in zip(plan.labels or [WORKING_TREE], plan.revisions, strict=True)
    )
    working = source.describing(working)
    host = record.HostRecord(remote.host.name, prepared.synced.dir, revisions=(working, *others))
    blank = collect.blank_run(remote, prepared.spec, plan.goal, host)
    return Origin(blank, source.files, prepared.rerun_options)

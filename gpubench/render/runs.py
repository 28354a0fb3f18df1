"""Stored runs: the list, and one run with its figures."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from gpubench.contract.kernels import ProgramStatus
from gpubench.render import figures, serving, tuning, words
from gpubench.render.defines import parameters
from gpubench.render.parts import Fact, Heading
from gpubench.render.patches import patch_lines
from gpubench.render.single_tests import draw_single_tests, statuses_of
from gpubench.render.tables import status_cell, table
from gpubench.render.terminal import Drawing
from gpubench.results.record import HostRecord, ProcessRecord, RevisionRecord
from gpubench.workflows.runs.browse import RunListing, RunWithFigures
from gpubench.workflows.runs.collect import Detached

_COMMAND_WIDTH = 98  # `show` has the whole of it


def draw_listing(listing: RunListing) -> Drawing:
    if not listing.total:
        yield "there are no runs yet: `gpubench test` and `gpubench bench` store one"
        return
    yield table(
        ("run", "started", "status", "host", "commit", "=command"),
        (
            (
                run.id,
                words.moment(run.started),
                status_cell(run.status),
                ", ".join(run.hosts),
                run.commit[:8] + ("+" if run.uncommitted else ""),
                textwrap.shorten(shlex.join(run.command[1:]), _COMMAND_WIDTH, placeholder=" …"),
            )
            for run in listing.runs
        ),
    )
    if listing.total > len(listing.runs):
        yield f"{len(listing.runs):,} of {listing.total:,}; --limit all lists the rest too"


def draw_detached(detached: Detached) -> Drawing:
    yield f"run {detached.run} is under way on {detached.host}; `gpubench pull` fetches it"
    yield f"`gpubench stop {detached.run}` ends it"


def draw_outcome(shown: RunWithFigures) -> Drawing:
    """At the end of a command whose progress has told the rest."""
    yield from results(shown, every_test=False)
    yield f"stored as run {shown.run.id}"


def draw_run(shown: RunWithFigures) -> Drawing:
    run = shown.run
    took = f", {words.duration(run.finished - run.started)}" if run.finished else ""
    yield f"run {run.id}: {run.status}, {words.moment(run.started)}{took}"
    yield from circumstances(shown)
    yield from results(shown, every_test=True)
    if run.problem:
        yield "\n".join(filter(None, [run.ending, run.problem.evidence]))


def circumstances(shown: RunWithFigures) -> Drawing:
    run = shown.run
    yield Fact("command", shlex.join(run.command))
    for host in run.hosts:
        yield from _of_host(host)
    if run.serving:
        yield from serving.circumstances(run.serving)
    yield Fact("folder", shown.folder)


def _of_host(host: HostRecord) -> Drawing:
    yield Fact("host", f"{host.name} ({host.hostname or 'unknown'}), {host.dir}")
    if host.gpu:
        use = "shared" if host.shared else "not shared"
        if terms := host.sharing:
            use += f", paced to {terms.duty * 100:g}%" + (", under MPS" if terms.mps else "")
        yield Fact("GPU", f"{host.gpu.name}, {host.gpu.uuid}, driver {host.driver}, {use}")
    if clocks := [p.clocks for revision in host.revisions for p in revision.processes if p.clocks]:
        lowest, highest = min(c.lowest_mhz for c in clocks), max(c.highest_mhz for c in clocks)
        span = f"{lowest:,} to {highest:,} MHz" if lowest < highest else f"{highest:,} MHz"
        yield Fact("clock", ", ".join([span, *sorted({t for c in clocks for t in c.throttling})]))
    if tools := host.toolchain:
        archs = ", ".join(host.archs)
        yield Fact("nvcc", f"{tools.version} for {archs}, with {tools.host_compiler}")
    yield from patch_lines(host.patches)
    for revision in host.revisions:
        commit = f"commit {revision.commit[:12]}" if revision.commit else "no commit"
        diff = f" plus {revision.diff}" if revision.diff else ""
        yield Fact("code", f"{revision.label}: tree {revision.tree[:12]}, {commit}{diff}")
        for flags in dict.fromkeys(filter(None, revision.flags.values())):
            names = [name for name, each in revision.flags.items() if each == flags]
            yield Fact("flags", f"{shlex.join(flags)} ({words.some(names)})")
        yield from (Fact("defines", parameters(each)) for each in revision.defined)
        if revision.env:
            yield Fact("env", shlex.join(revision.env))


def results(shown: RunWithFigures, every_test: bool) -> Drawing:
    if shown.run.serving and shown.serving:
        yield from serving.draw(shown.run.serving, shown.serving, shown.folder)
    if shown.run.tuning and shown.tuning:
        yield from tuning.draw(shown.run.hosts[0], shown.run.tuning, shown.tuning, every_test)
    tables = iter(shown.tables)
    for host in shown.run.hosts:
        for revision in host.revisions:
            rows = next(tables).rows
            for target in dict.fromkeys(row.target for row in rows):
                yield Heading(f"{target} on {_place(host, revision)}")
                yield from figures.draw([row for row in rows if row.target == target])
            if every_test:
                yield from figures.checks(rows)
            if revision.processes:
                yield ""
                yield from _programs(revision.processes, every_test)
        yield from (f"warning: {text}" for text in dict.fromkeys(host.warnings))


def _place(host: HostRecord, revision: RevisionRecord) -> str:
    return f"{host.name} ({figures.card(host)})" + (
        f", {revision.label}" if len(host.revisions) > 1 else ""
    )


def _programs(processes: Sequence[ProcessRecord], every_test: bool) -> Drawing:
    listed = [p for p in processes if p.status != "passed" or (every_test and p.kind == "test")]
    if listed:
        yield table(
            ("program", "status", "reason", "=log"),
            (
                (p.name, status_cell(p.status), p.reason, p.log if every_test else "")
                for p in listed
            ),
        )
    for process in processes:
        yield from draw_single_tests(process, every_test)
    for process in processes:
        if process.crashed_at:
            yield f"{process.name} crashed at {process.crashed_at}"
        if process.rerun:
            yield f"to run it again: {process.rerun}"
    tests = Counter(status for p in processes if p.kind == "test" for status in statuses_of(p))
    if tests:
        yield "tests: " + ", ".join(
            f"{tests[status]} {status}" for status in get_args(ProgramStatus)
        )

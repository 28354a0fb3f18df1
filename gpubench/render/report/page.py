"""Puts a report's sections in order, and fills the template."""

from collections.abc import Iterator

import jinja2
from markupsafe import Markup

from gpubench import __version__
from gpubench.contract.build import library_of
from gpubench.render import comparison, figures, resources, runs, sessions, words
from gpubench.render.parts import Diff, Fact, Heading
from gpubench.render.report import commits, kernels, servers, tuning, verdicts
from gpubench.render.report.layout import Block, Folded, Log, Pens, Section
from gpubench.render.report.timings import timings
from gpubench.render.terminal import printable
from gpubench.results.record import Run
from gpubench.results.resources import ResourceChange
from gpubench.workflows.runs.report import SIGNATURE, Report


def page(report: Report) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0], "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates.get_template("page.html").render(
        signature=Markup(SIGNATURE),
        version=__version__,
        title=_title(report),
        runs=[(shown.run.status, _in_short(shown.run)) for shown in report.runs],
        opening=tuple(_opening(report)),
        sections=[section for section in _sections(report) if section.blocks],
    )


def _sections(report: Report) -> Iterator[Section]:
    pens, field = Pens(), list(servers.contenders(report.runs))
    timed = [] if field else timings(report)
    if report.comparison:
        yield verdicts.of_comparison(report.comparison)
    for shown in () if report.comparison else report.runs:
        if shown.serving and shown.serving.checks:  # a wrong reply matters more than its speed
            yield Section("Sessions", "", tuple(sessions.draw(shown.serving, shown.folder)))
    yield kernels.against_size(timed, pens)
    yield servers.against_latency(field, pens)
    for shown in () if report.comparison else report.runs:
        if shown.run.tuning and shown.tuning:
            yield tuning.section(shown.run.tuning, shown.tuning, pens)
        if shown.run.serving and shown.serving:
            yield verdicts.of_variants(shown.run.serving, shown.serving)
    yield Section("Figures", "", tuple(_tables(report)))
    yield Section(
        "Resources", "Of the kernels, as the compiler gave them.", tuple(_resources(report))
    )
    yield kernels.distributions(timed, pens)
    yield servers.distributions(field, pens)
    yield commits.section(report.histories, pens)
    yield Section("What ran where", "", tuple(_circumstances(report)))
    logs = (block for log in report.logs for block in (Heading(log.title), Log(log.text)))
    yield Section("Logs", "The last lines of what failed.", tuple(logs))
    yield Section("Changes", "", tuple(Folded(d.title, (Diff(d.text),)) for d in report.diffs))


def _title(report: Report) -> str:
    if not report.runs:
        return "Comparison"
    run = report.runs[-1].run
    processes = [p for host in run.hosts for revision in host.revisions for p in revision.processes]
    names = [run.serving.server] if run.serving else [process.target for process in processes]
    names += [run.tuning.target] if run.tuning else []
    subject = words.some(list(dict.fromkeys(names))) or run.kind
    return f"{subject} on {words.some([host.name for host in run.hosts])}"


def _in_short(run: Run) -> str:
    cards = run.serving.gpus if run.serving else ()
    cards += tuple(figures.card(host) for host in run.hosts if host.gpu)
    code = [
        f"commit {revision.commit[:8]}" + (" with uncommitted changes" if revision.diff else "")
        for host in run.hosts[:1]
        for revision in host.revisions[:1]
        if revision.commit
    ]
    facts = (f"{run.kind} run {run.id}", words.moment(run.started), *dict.fromkeys(cards), *code)
    return " · ".join(facts)


def _opening(report: Report) -> Iterator[Block]:
    """What a reader must know before believing any plot."""
    warnings = [text for shown in report.runs for host in shown.run.hosts for text in host.warnings]
    if report.comparison:
        yield Fact("A", report.comparison.a)
        yield Fact("B", report.comparison.b)
        yield Fact("verdicts", comparison.tally(report.comparison))
        # The runs' own are among them.
        warnings = [*report.comparison.warnings, *report.comparison.notes]
    for run in (shown.run for shown in report.runs):
        if run.problem:
            yield f"error: {run.problem.what}"
            if run.problem.evidence:
                yield Log(run.problem.evidence)
    yield from (f"warning: {text}" for text in dict.fromkeys(warnings))


def _tables(report: Report) -> Iterator[Block]:
    if report.comparison:
        yield from comparison.tables(report.comparison)
    for shown in report.runs:
        if shown.serving and not report.comparison:  # its sessions have a section of their own
            shown = shown._replace(serving=shown.serving._replace(checks=()))
        parts = tuple(runs.results(shown, every_test=True))
        yield from [Folded(f"Run {shown.run.id} by itself", parts)] if report.comparison else parts


def _resources(report: Report) -> Iterator[Block]:
    """In a comparison, the kernels that differ from A to B; otherwise all of the run's."""
    if report.comparison:
        rows = list(report.comparison.resources)
    else:
        revisions = (r for shown in report.runs for host in shown.run.hosts for r in host.revisions)
        rows = [ResourceChange(kernel, kernel) for each in revisions for kernel in each.kernels]
    rows.sort(key=lambda row: row.kernel.source)
    yield from resources.draw_changes([row for row in rows if not library_of(row.kernel)], True)
    if others := [row for row in rows if library_of(row.kernel)]:
        title = f"{words.count(len(others), 'kernel')} of libraries"
        yield Folded(title, tuple(resources.draw_changes(others, True)))


def _circumstances(report: Report) -> Iterator[Block]:
    for shown in report.runs:
        if len(report.runs) > 1:
            yield Heading(f"run {shown.run.id}")
        yield from runs.circumstances(shown)

"""`compare`. It needs no host, and for two files not even a project."""

from gpubench.contract.benchmark_files import Imported
from gpubench.contract.build import Kernel
from gpubench.contract.errors import BadInput
from gpubench.results import comparison, comparison_inputs, importers, resources, store
from gpubench.results.comparison import Comparison, ComparisonInput
from gpubench.results.record import Run
from gpubench.results.serving_input import of_serving
from gpubench.workflows.command_line import CommandLine
from gpubench.workflows.runs.browse import open_store

Comparable = Run | Imported


def load(command_line: CommandLine, reference: str) -> Comparable:
    """A stored run, a run's folder or `run.json` from elsewhere, or another tool's file."""
    path = command_line.folder / reference
    if (path / "run.json").is_file() or path.name == "run.json":
        return store.read(path / "run.json" if path.is_dir() else path)
    if path.is_file() or "/" in reference or path.suffix == ".json":
        return importers.read(path)
    runs = open_store(command_line)
    return runs.load(runs.resolve(reference))


def between(a: Comparable, b: Comparable, names: tuple[str, str]) -> Comparison:
    if isinstance(a, Imported) and isinstance(b, Imported):
        a, b = comparison_inputs.with_cards_alike(a, b)
    first, second = _side(a, names[0]), _side(b, names[1])
    if isinstance(a, Imported) != isinstance(b, Imported):
        first, second = _without_targets(first), _without_targets(second)
    if isinstance(a, Imported) or isinstance(b, Imported):
        first = comparison_inputs.spelled_like(first, second)
    if not {m.key for m in first.measures} & {m.key for m in second.measures}:
        raise BadInput(
            f"{first.label} and {second.label} have no case and variant in common",
            evidence="\n".join(
                f"{side.label} has {' '.join(filter(None, side.measures[0].key))}, for example"
                for side in (first, second)
            ),
        )
    changes = resources.changes(_kernels(a), _kernels(b))
    return comparison.compare(first, second)._replace(resources=changes)


def within(run: Comparable) -> Comparison:
    """The two revisions of a `bench --against`: the working tree is B."""
    if isinstance(run, Imported) or not run.hosts or len(run.hosts[0].revisions) != 2:
        fix = "one is enough only for a run of `bench --against`"
        raise BadInput("name two runs or files to compare", fix=fix)
    host = run.hosts[0]
    new, old = (comparison_inputs.of_revision(each.label, host, each) for each in host.revisions)
    compared = comparison.compare(old, comparison_inputs.with_doubts(new, "the run", run))
    working, other = host.revisions
    return compared._replace(resources=resources.changes(other.kernels, working.kernels))


def stored_within(run: Comparable) -> Comparison:
    """As `within`, and says which run that is: `last` may be older than the reader expects."""
    compared = within(run)
    assert isinstance(run, Run)
    return compared._replace(notes=(*compared.notes, f"A and B are from run {run.id}"))


def _kernels(source: Comparable) -> list[Kernel]:
    hosts = source.hosts[:1] if isinstance(source, Run) else ()
    return [kernel for host in hosts for each in host.revisions[:1] for kernel in each.kernels]


def _side(source: Comparable, name: str) -> ComparisonInput:
    if isinstance(source, Imported):
        return comparison_inputs.of_file(name, source)
    label, side = f"run {source.id}", None
    for host in source.hosts[:1]:
        if source.kind == "bench" and host.revisions:
            side = comparison_inputs.of_revision(label, host, host.revisions[0])
        elif source.serving and source.kind != "profile":
            side = of_serving(label, source, source.serving)
    if side and side.measures:
        return comparison_inputs.with_doubts(side, label, source)
    raise BadInput(
        f"run {source.id} ({source.kind}, {source.status}) has no times to compare",
        fix="`gpubench runs` lists the others",
    )


def _without_targets(side: ComparisonInput) -> ComparisonInput:
    """A file knows no targets, so its cases meet a run's by name alone."""
    measures = tuple(measure._replace(target="") for measure in side.measures)
    if len({measure.key for measure in measures}) < len(measures):
        what = f"{side.label} has the same case in several targets, and a file names none"
        raise BadInput(what, fix="compare the file with a run of one target")
    return side._replace(measures=measures)

"""A stored revision, or another tool's file, as one side of a comparison."""

import shlex
from collections.abc import Sequence

from gpubench.contract.benchmark_files import Imported
from gpubench.contract.build import spelled
from gpubench.contract.caveats import CORRECTED, RULE_OUT_A_VERDICT
from gpubench.contract.kernels import SOLE_VARIANT
from gpubench.contract.numbering import numbered
from gpubench.results import statistics
from gpubench.results.case_names import identity, on_card
from gpubench.results.comparison import ComparisonInput, Measure
from gpubench.results.figures import Figure, Observation, figures, observations, rates, times
from gpubench.results.importers import estimate_of
from gpubench.results.record import HostRecord, RevisionRecord, Run

_ONE_PROCESS = (
    "comes from one process and is judged by its own spread,"
    " which understates how much two runs of the same code differ"
)


def of_revision(label: str, host: HostRecord, revision: RevisionRecord) -> ComparisonInput:
    rows = figures(revision)
    measures = tuple(map(_measure, rows, observations(revision).values()))
    explained = {row.target for row in rows if row.status == "failed"}
    # A crash or a failed test leaves no row, and must not look like a case that was removed.
    measures += tuple(
        Measure(each.target, each.name, "", None, f"failed: {each.reason}", failed=True)
        for each in revision.processes
        if each.status == "failed" and each.target not in explained
    )
    alone = any(row.processes == 1 for row in rows)
    notes = (f"a figure of {label} {_ONE_PROCESS}",) if alone else ()
    return ComparisonInput(label, measures, _conditions(host, revision), notes)


def with_doubts(side: ComparisonInput, name: str, run: Run) -> ComparisonInput:
    """Adds what concerns the whole run that the side comes from."""
    warnings = [f"{name} ended as {run.ending}"] if run.problem else []
    warnings += [f"in {name}, {text}" for host in run.hosts for text in host.warnings]
    return side._replace(warnings=tuple(warnings), problem=run.problem)


def of_file(label: str, imported: Imported) -> ComparisonInput:
    measures = tuple(
        Measure(
            "",
            case.name,
            SOLE_VARIANT,
            estimate_of(case),
            f"{case.status}: {case.reason}".removesuffix(": "),
            failed=case.status == "failed",
            clock=case.clock,
            rates={unit: statistics.estimate([samples]) for unit, samples in case.rates.items()},
        )
        for case in imported.cases
    )
    devices = ", ".join(sorted({case.device for case in imported.cases if case.device}))
    conditions = {name: it for name, it in (("GPU", devices), ("hostname", imported.host)) if it}
    return ComparisonInput(
        label, measures, conditions, (f"each {imported.tool} file {_ONE_PROCESS}",)
    )


def with_cards_alike(a: Imported, b: Imported) -> tuple[Imported, Imported]:
    """Where a file has several cards, each case says which, in the same way in both files.

    That is by number, unless a number means unlike cards in the two.
    """
    first, second = ({c.device_number: c.device for c in each.cases} for each in (a, b))
    if len(first) == len(second) == 1 or "" in first | second:
        return a, b
    by_number = all(second.get(number, name) == name for number, name in first.items())

    def labelled(imported: Imported, cards: dict[str, str]) -> Imported:
        labels = cards if by_number else numbered(list(cards.values()))
        label = dict(zip(cards, labels, strict=True))
        cases = (c._replace(name=on_card(c.name, label[c.device_number])) for c in imported.cases)
        return imported._replace(cases=tuple(cases))

    return labelled(a, first), labelled(b, second)


def spelled_like(side: ComparisonInput, other: ComparisonInput) -> ComparisonInput:
    """Renames each case that `other` has under another spelling, unless that is ambiguous."""
    ours, theirs = _spellings(side), _spellings(other)
    renamed = {ours[key]: theirs[key] for key in ours.keys() & theirs.keys()}
    measures = (each._replace(case=renamed.get(each.case, each.case)) for each in side.measures)
    return side._replace(measures=tuple(measures))


def _spellings(side: ComparisonInput) -> dict[tuple[str, ...], str]:
    names: dict[tuple[str, ...], set[str]] = {}
    for measure in side.measures:
        names.setdefault(identity(measure.case), set()).add(measure.case)
    return {key: found.pop() for key, found in names.items() if len(found) == 1}


def _measure(row: Figure, seen: Sequence[Observation]) -> Measure:
    if row.status != "passed":
        absence = f"{row.status}: {row.reason}"
        return Measure(row.target, row.case, row.name, None, absence, row.status == "failed")
    estimate = statistics.estimate(times(seen)) if row.median_us else None
    timed = [each for each in seen if each.variant.judged]
    caveats = {code for each in timed for code in each.variant.caveats + each.process.caveats}
    return Measure(
        row.target,
        row.case,
        row.name,
        estimate,
        warnings=row.warnings,
        judged=caveats.isdisjoint(RULE_OUT_A_VERDICT),
        reads_high=CORRECTED in caveats,
        rates={unit: statistics.estimate(samples) for unit, samples in rates(seen).items()},
    )


def _conditions(host: HostRecord, revision: RevisionRecord) -> dict[str, str]:
    return {
        "host": host.name,
        "GPU": host.gpu.name if host.gpu else "",
        "card": host.gpu.uuid if host.gpu else "",
        "driver": host.driver,
        "sharing": "a shared GPU" if host.shared else "",
        "nvcc": host.toolchain.version if host.toolchain else "",
        "architecture": ", ".join(host.archs),
        "pushed patches": ", ".join(f"{p.path} ({p.patched[:8]})" for p in host.patches),
        **{f"the flags of {name}": shlex.join(flags) for name, flags in revision.flags.items()},
        **{f"the parameters of {process.target}": "" for process in revision.processes},
        **{f"the parameters of {each.target}": spelled(each.values) for each in revision.defined},
        "--env": shlex.join(revision.env),
    }

"""A stored run of a server. For `ab`: its variants side by side."""

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import shorten

from gpubench.render import answers, load, profile_server, sessions, words
from gpubench.render.parts import Fact, Heading
from gpubench.render.tables import PIPE_WIDTH, Cell, status_cell, table
from gpubench.render.terminal import Drawing
from gpubench.render.words import significant
from gpubench.results.answers import answering_otherwise
from gpubench.results.record import Serving
from gpubench.results.series import COMPARED, GOODPUT
from gpubench.results.serving import Findings, VariantState, versions
from gpubench.results.verdicts import FAILED_RUNS, TWO_ROUNDS, Against

_RATIO = (">ratio", ">99% interval", "verdict")
_CAUSE_WIDTH = 50
_STYLES = {"faster": "green", "slower": "bold red", "unsure": "yellow"}
_FIGURES = {
    "output_throughput": "tokens/s",
    "median_ttft_ms": "TTFT",
    "median_tpot_ms": "TPOT",
    "p99_e2el_ms": "p99 latency",
    GOODPUT: "goodput",
}


def circumstances(serving: Serving) -> Drawing:
    if serving.gpus:
        cards = Counter(serving.gpus).items()
        yield Fact("GPUs", ", ".join(f"{count} × {name}" for name, count in cards))
    if known := versions(serving).items():
        yield Fact("versions", ", ".join(f"{name} {version}" for name, version in known))


def draw(serving: Serving, found: Findings, folder: str) -> Drawing:
    yield Heading(f"{serving.server}: {serving.command or load.describe(serving.workload)}")
    if len(serving.settings) > 1:
        yield from _variants(serving, found, folder)
    elif serving.traces:
        yield from profile_server.draw(serving, found, folder)
        yield from load.doubts(found.levels)
    elif found.levels:
        yield from load.draw_levels(found.levels, serving.workload)
    if found.checks:
        yield from sessions.draw(found, folder)


def _variants(serving: Serving, found: Findings, folder: str) -> Drawing:
    if serving.command:
        yield from _attempts(serving, found)
        yield from caveats(serving, found)
    else:
        for concurrency in serving.workload.concurrency:
            yield from _level(serving, found, concurrency)
        yield from caveats(serving, found)
        for variant in found.variants:
            if not variant.problem and variant.rounds < serving.rounds:
                yield f"{variant.name}: {_finished(variant, serving.rounds)}"
        yield from load.draw_further(found.levels, serving.workload)
        yield from load.doubts(found.levels)
        yield from _start_ups([v for v in found.variants if v.startup_s is not None])
    for variant in found.variants:
        if variant.problem:
            details = variant.problem.evidence.splitlines()[-6:]
            details += [f"next: {variant.problem.fix}"] if variant.problem.fix else []
            details += [f"log: {folder}/{variant.log}"] if variant.log else []
            yield "\n  ".join([f"\n{variant.name}: {variant.problem.what}", *details])
    if found.answers:
        yield from answers.draw(found.answers)


def caveats(serving: Serving, found: Findings) -> Iterator[str]:
    """What the ratios must be read with."""
    if found.ratios and found.reference != serving.settings[0].name:
        yield f"the first variant has no figures, so ratios are to {found.reference}"
    if found.ratios and serving.rounds == 1:
        yield "speeds come from one launch each; --rounds 3 would see how launches differ"
    if serving.rounds == 2 and any(row.verdict == "unsure" and row.low for row in found.ratios):
        yield TWO_ROUNDS
    for name in answering_otherwise(found.answers) if found.ratios else ():
        yield f"{name} gives other answers, so its speed may be that of a wrong result"


def _level(serving: Serving, found: Findings, concurrency: int) -> Drawing:
    ratios = {(r.variant, r.figure): r for r in found.ratios if r.concurrency == concurrency}
    # While a server keeps up with a rate, the arrivals decide its throughput.
    judged = "p99_e2el_ms" if serving.workload.rate else "output_throughput"
    unlike = answering_otherwise(found.answers)

    def row(variant: VariantState) -> list[Cell]:
        figures = [ratios.get((variant.name, figure)) for figure in COMPARED]
        ratio, interval, verdict = _ratio(ratios.get((variant.name, judged)), found.reference)
        values = (significant(figure.value) if figure else "" for figure in figures)
        ended = status_cell("failed") if variant.problem else verdict
        note = ("other answers", "bold red") if variant.name in unlike else ""
        return [variant.name, *values, ratio, interval, ended, note]

    pace = serving.workload.pace(concurrency)
    yield Heading(f"{pace}; medians in ms, ratios of {_FIGURES[judged]}")
    headings = (">tokens/s", ">TTFT", ">TPOT", ">p99 latency")
    yield table(("variant", *headings, *_RATIO, "note"), map(row, found.variants))
    for (name, figure), each in ratios.items():
        if figure == judged:
            if each.doubt and name != found.reference:
                yield f"{name}: unsure, since {each.doubt}"
        elif figure in _FIGURES and each.verdict in ("faster", "slower"):
            change = f", {each.ratio:.3f}× ({_interval(each)})" if each.ratio else ""
            yield f"{name}: {_FIGURES[figure]} is {each.verdict}{change}"


def _attempts(serving: Serving, found: Findings) -> Drawing:
    failing = {row.variant: _failing(row) for row in found.ratios if row.figure == FAILED_RUNS}
    yield table(
        ("variant", ">start-up", ">passed", ">failed", "verdict", "note"),
        (
            (
                v.name,
                _start_up(v),
                str(v.passes),
                load.failed_cell(v.failures),
                failing.get(v.name, ""),
                _note(v, serving.rounds),
            )
            for v in found.variants
        ),
    )
    for setting in serving.settings:
        attempts = (attempt for trial in setting.trials for attempt in trial.attempts)
        if first := next((attempt for attempt in attempts if attempt.failure), None):
            yield f"{setting.name}: {first.failure}; see {first.log}"
    figures: dict[str, list[Against]] = {}
    for each in (row for row in found.ratios if row.figure != FAILED_RUNS):
        figures.setdefault(each.figure, []).append(each)
    # An engine's benchmark repeats its own settings among its results.
    varying = [rows for rows in figures.values() if _vary(rows)]
    if listed := varying or list(figures.values()):
        yield Heading("figures of the runs that passed") if found.failed_figures else ""
        yield table(
            ("figure", "variant", ">median", *_RATIO),
            (
                (
                    row.figure if row is rows[0] else "",
                    row.variant,
                    significant(row.value),
                    *_ratio(row, found.reference),
                )
                for rows in listed
                for row in rows
            ),
        )
    if alike := len(figures) - len(listed):
        yield f"the same for every variant, and only in --json: {words.count(alike, 'figure')}"
    if found.failed_figures:
        yield Heading("figures of the runs that failed, which enter no verdict")
        yield table(
            ("figure", "variant", ">median", ">runs"),
            (
                (f.figure, f.variant, significant(f.value), str(f.runs))
                for f in found.failed_figures
            ),
        )


def _vary(rows: Sequence[Against]) -> bool:
    """A count may differ in its mean alone."""
    return len({row.value for row in rows}) > 1 or any(row.p_value is not None for row in rows)


def _failing(row: Against) -> Cell:
    known = {
        "higher": ("fails more often", "bold red"),
        "lower": ("fails less often", "green"),
        "": ("reference", "dim"),
    }
    return known.get(row.verdict, (row.verdict, _STYLES.get(row.verdict, "")))


def _start_ups(variants: Sequence[VariantState]) -> Drawing:
    rows = [(variant.name, _start_up(variant)) for variant in variants]
    line = f"start-up: {', '.join(map(' '.join, rows))}"
    if len(line) > PIPE_WIDTH:
        yield from ("", table(("variant", ">start-up"), rows))
    elif rows:
        yield line


def _start_up(variant: VariantState) -> str:
    return "" if variant.startup_s is None else words.duration(variant.startup_s)


def _note(variant: VariantState, rounds: int) -> Cell:
    if variant.problem:
        what = variant.problem.what  # in full below the table
        return shorten(what.partition(": ")[2] or what, _CAUSE_WIDTH, placeholder="…"), "bold red"
    return (_finished(variant, rounds), "yellow") if variant.rounds < rounds else ""


def _finished(variant: VariantState, rounds: int) -> str:
    return f"{variant.rounds} of {words.count(rounds, 'round')} finished"


def _ratio(row: Against | None, reference: str) -> tuple[Cell, Cell, Cell]:
    if row is None:
        return "", "", ""
    if row.variant == reference:
        return "", "", ("reference", "dim")
    ratio = "" if row.ratio is None else f"{row.ratio:.3f}"
    return ratio, _interval(row), (row.verdict, _STYLES.get(row.verdict, ""))


def _interval(row: Against) -> str:
    if row.low is None or row.high is None:
        return ""
    return f"{row.low:.3f}–{row.high:.3f}" if row.high < 1000 else "unbounded"

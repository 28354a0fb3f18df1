"""A stored run of a server. For `ab`: its variants side by side, and their answers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import shorten

from gpubench.render import load, profile_server, sessions, words
from gpubench.render.parts import Fact, Heading
from gpubench.render.tables import Cell, table
from gpubench.render.terminal import Drawing
from gpubench.render.words import significant
from gpubench.results import odds
from gpubench.results.answers import Agreement
from gpubench.results.record import Serving
from gpubench.results.serving import (
    COMPARED,
    FAILED_RUNS,
    GOODPUT,
    Against,
    Findings,
    VariantState,
    versions,
)

_RATIO = (">ratio", ">99% interval", "verdict")
_CAUSE_WIDTH = 50
_STYLES = {"faster": "green", "slower": "bold red", "unsure": "yellow"}
_BESIDE = {
    "median_ttft_ms": "TTFT",
    "median_tpot_ms": "TPOT",
    "p99_e2el_ms": "p99 latency",
    GOODPUT: "goodput",
}
_CHANGES = {"changed": "bold red", "differs": "yellow"}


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
    else:
        for concurrency in serving.workload.concurrency:
            yield from _level(serving, found, concurrency)
        yield from load.draw_further(found.levels, serving.workload)
        yield from load.doubts(found.levels)
    yield from caveats(serving, found)
    for variant in found.variants:
        if variant.problem:
            details = [*variant.problem.evidence.splitlines()[-6:]]
            details += [f"next: {variant.problem.fix}"] * bool(variant.problem.fix)
            details += [f"log: {folder}/{variant.log}"] * bool(variant.log)
            yield "\n  ".join([f"\n{variant.name}: {variant.problem.what}", *details])
    if found.answers:
        yield from _answers(found.answers)


def caveats(serving: Serving, found: Findings) -> Iterator[str]:
    """What holds for every ratio."""
    if found.ratios and found.reference != serving.settings[0].name:
        yield f"the first variant has no figures, so ratios are to {found.reference}"
    if found.ratios and serving.rounds == 1:
        yield "intervals come from one launch each; --rounds 3 would see how launches differ"


def _level(serving: Serving, found: Findings, concurrency: int) -> Drawing:
    ratios = {(r.variant, r.figure): r for r in found.ratios if r.concurrency == concurrency}
    failed = {f.variant: f.failed for f in found.levels if f.max_concurrency == concurrency}

    def row(variant: VariantState) -> list[Cell]:
        figures = [ratios.get((variant.name, figure)) for figure in COMPARED]
        ratio, interval, verdict = _ratio(figures[0], found.reference)
        note = _note(variant, serving.rounds)
        return [
            *_opening(variant),
            *(significant(figure.value) if figure else "" for figure in figures),
            load.failed_cell(failed[variant.name]) if variant.name in failed else "",
            ratio,
            interval,
            _joined(verdict, note),
        ]

    yield Heading(f"{serving.workload.pace(concurrency)}; times in ms, ratios of tokens/s")
    headings = (">tokens/s", ">TTFT p50", ">TPOT p50", ">latency p99", ">failed")
    yield table(("variant", ">start-up", *headings, *_RATIO), map(row, found.variants))
    for (name, figure), each in ratios.items():
        if figure in _BESIDE and each.verdict in ("faster", "slower"):
            change = f", {each.ratio:.3f}× ({_interval(each)})" if each.ratio else ""
            yield f"{name}: {_BESIDE[figure]} is {each.verdict}{change}"


def _attempts(serving: Serving, found: Findings) -> Drawing:
    failing = {row.variant: _failing(row) for row in found.ratios if row.figure == FAILED_RUNS}
    yield table(
        ("variant", ">start-up", ">passed", ">failed", "verdict", "note"),
        (
            (
                *_opening(v),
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
                    row.figure * (row is rows[0]),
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


def _opening(variant: VariantState) -> tuple[Cell, Cell]:
    return variant.name, "" if variant.startup_s is None else words.duration(variant.startup_s)


def _note(variant: VariantState, rounds: int) -> Cell:
    if variant.problem:
        what = variant.problem.what  # in full below the table
        return shorten(what.partition(": ")[2] or what, _CAUSE_WIDTH, placeholder="…"), "bold red"
    if variant.rounds < rounds:
        return f"{variant.rounds} of {words.count(rounds, 'round')} finished", "yellow"
    return ""


def _joined(verdict: Cell, note: Cell) -> Cell:
    """A column of its own would squeeze the variants' names on an ordinary terminal."""
    if isinstance(verdict, str) or isinstance(note, str):
        return note or verdict
    return "; ".join(filter(None, [verdict[0], note[0]])), note[1]


def _ratio(row: Against | None, reference: str) -> tuple[Cell, Cell, Cell]:
    if row is None:
        return "", "", ""
    if row.variant == reference:
        return "", "", ("reference", "dim")
    verdict = f"{row.verdict}: {row.doubt}" if row.doubt else row.verdict
    ratio = "" if row.ratio is None else f"{row.ratio:.3f}"
    return ratio, _interval(row), (verdict, _STYLES.get(row.verdict, ""))


def _interval(row: Against) -> str:
    if row.low is None or row.high is None:
        return ""
    return f"{row.low:.3f}–{row.high:.3f}" if row.high < 1000 else "too wide"


def _answers(agreements: Sequence[Agreement]) -> Drawing:
    reference = agreements[0].reference
    yield Heading(f"answers at temperature 0, against those that {reference} gave alone")
    yield table(
        ("variant", "asked", ">same", ">near-ties", ">changed", ">unanswered", ">shift", "verdict"),
        (
            (
                each.variant + " (itself)" * (each.variant == reference),
                each.condition,
                f"{each.same}/{each.same + each.different}",
                *(str(count or "") for count in (each.near_ties, each.changed, each.unanswered)),
                "" if each.shift is None else f"{each.shift:.2f}",
                (each.verdict or "", _CHANGES.get(each.verdict or "", "")),
            )
            for each in agreements
        ),
    )
    if any(each.shift is not None for each in agreements):
        yield f"shift: the most that a log-probability moved; up to {odds.NOISE} is noise"
    if any(each.verdict == "differs" for each in agreements):
        yield "differs: without log-probabilities, a near-tie cannot be told from a real change"
    for each in agreements:
        if each.verdict != "noise" and (divergence := _divergence(each)):
            yield f"{each.variant}, {each.condition}: {divergence}"


def _divergence(agreement: Agreement) -> str:
    if agreement.first is None:
        return ""
    prompt, character, common, expected, found = agreement.first
    after = f", after {common!r}" if common else ""
    return f"prompt {prompt}, character {character + 1}{after}: {expected!r} became {found!r}"

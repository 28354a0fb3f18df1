"""A load's figures."""

from collections.abc import Iterator, Sequence

from gpubench.contract.load import Workload
from gpubench.render import words
from gpubench.render.tables import Cell, table
from gpubench.render.terminal import Drawing
from gpubench.render.words import significant
from gpubench.results.load_figures import LoadFigures

_OUTCOMES = {"error": "failed", "cut_off": "cut off", "timeout": "timed out"}
_LIMITED = {"ttft": "TTFT", "tpot": "TPOT", "e2el": "latency"}
_MOST_CAUSES = 5


def describe(workload: Workload) -> str:
    out = f"{'' if workload.ignore_eos else 'up to '}{workload.output_len:,}"
    shared = f" ({workload.shared_prefix:,} shared)" if workload.shared_prefix else ""
    parts = [f"{workload.input_len:,} tokens in{shared}", f"{out} out"]
    if workload.prompts_file:
        unsent = f" (not sent: {words.some(workload.unsent, 8)})" if workload.unsent else ""
        parts = [f"the prompts of {workload.prompts_file}{unsent}", f"{out} tokens out"]
    if workload.sessions:
        most = "up to " if workload.prompts_file else ""
        turns = f" of {most}{words.count(workload.turns, 'turn')}" if workload.turns else ""
        parts.insert(0, words.count(workload.sessions, "session") + turns)
    if workload.rate:
        parts.append(f"{workload.rate:g} arrivals a second")
    if workload.check:
        parts.append(f"checked by {workload.check.file}:{workload.check.function}")
    if workload.rate or workload.shuffles or not workload.prompts_file:
        parts.append(f"seed {workload.seed}")
    return ", ".join(parts)


def draw_levels(levels: Sequence[LoadFigures], workload: Workload) -> Drawing:
    yield table(
        (
            ">at most" if workload.rate else ">at once",
            *(">done", ">failed", ">tokens/s", ">req/s"),
            *(">TTFT p50", ">p99", ">TPOT p50", ">p99", ">latency p50", ">p90", ">p99"),
        ),
        (
            (
                str(level.max_concurrency),
                f"{level.completed:,}",
                failed_cell(level.failed),
                significant(level.output_throughput),
                significant(level.request_throughput),
                *map(significant, (level.median_ttft_ms, level.p99_ttft_ms)),
                *map(significant, (level.median_tpot_ms, level.p99_tpot_ms)),
                *map(significant, (level.median_e2el_ms, level.p90_e2el_ms, level.p99_e2el_ms)),
            )
            for level in levels
        ),
    )
    yield "times in ms; tokens/s counts output tokens"
    yield from draw_further(levels, workload)
    yield from doubts(levels)


def draw_further(levels: Sequence[LoadFigures], workload: Workload) -> Drawing:
    """How the limits of --slo were met, and the engine's own figures."""
    rows = [
        (
            words.percent(level.slo_share),
            significant(level.request_goodput),
            significant(level.accept_length),
            words.percent(level.cache_hit_rate),
            "" if level.mean_queue is None else f"{level.mean_queue:.1f} / {level.max_queue:,}",
            "" if level.retractions is None else f"{level.retractions:,}",
        )
        for level in levels
    ]
    if not any(map(any, rows)):
        return
    several = len(workload.concurrency) > 1
    yield ""
    yield table(
        (
            *("variant", ">at once", ">met SLO", ">good req/s"),
            *(">accept length", ">cache hits", ">queue mean / max", ">retracted"),
        ),
        (
            (level.variant, str(level.max_concurrency) if several else "", *row)
            for level, row in zip(levels, rows, strict=True)
        ),
    )
    if workload.slo:
        limits = (f"{_LIMITED[name]} ≤ {ms:,g} ms" for name, ms in workload.slo.items())
        yield f"the SLO is {' and '.join(limits)}"


def failed_cell(failed: int) -> Cell:
    return f"{failed:,}", "bold red" if failed else ""


def doubts(levels: Sequence[LoadFigures]) -> Iterator[str]:
    """Failures by cause, and then each warning once."""
    places: dict[str, list[str]] = {}
    for level in levels:
        pace = f"{level.request_rate:g} a second, at most" if level.request_rate else "concurrency"
        place = f"{level.variant} at {pace} {level.max_concurrency}".strip()
        for outcome, error, requests in level.failures[:_MOST_CAUSES]:
            yield f"{place}: {words.count(requests, 'request')} {_OUTCOMES[outcome]}: {error}"
        if others := sum(failure.requests for failure in level.failures[_MOST_CAUSES:]):
            yield f"{place}: {others:,} more failed for other causes, which --json lists"
        for text in level.warnings:
            places.setdefault(text, []).append(place)
    for text, concerned in places.items():
        where = "" if len(concerned) == len(levels) else f" ({words.some(concerned)})"
        yield f"warning: {text}{where}"

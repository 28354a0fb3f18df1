"""A load's requests as figures, under the names that SGLang's and vLLM's benchmarks give them."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from statistics import fmean, median
from typing import Any, NamedTuple

from gpubench.contract.load import EngineFigures, Measurement, Sample, Workload

# Busier than this, the generator reads chunks late and starts requests late.
SATURATED = 0.8
_NOTABLE = 0.1
_LEAST_QUARTER = 3  # requests, for a trend
_GAUGE_STEPS = 80  # SGLang renews its accept length every 40, and the first may mix two loads


class Failure(NamedTuple):
    outcome: str
    error: str
    requests: int


class LoadFigures(NamedTuple):
    """Times and tokens are those of completed requests alone. `e2el` is the whole latency."""

    variant: str
    max_concurrency: int
    completed: int
    failed: int
    failures: tuple[Failure, ...]
    duration: float
    generator_busy: float
    total_input_tokens: int | None
    total_output_tokens: int
    request_throughput: float | None = None
    output_throughput: float | None = None
    mean_ttft_ms: float | None = None
    median_ttft_ms: float | None = None
    std_ttft_ms: float | None = None
    p90_ttft_ms: float | None = None
    p99_ttft_ms: float | None = None
    mean_tpot_ms: float | None = None
    median_tpot_ms: float | None = None
    std_tpot_ms: float | None = None
    p90_tpot_ms: float | None = None
    p99_tpot_ms: float | None = None
    mean_itl_ms: float | None = None
    median_itl_ms: float | None = None
    std_itl_ms: float | None = None
    p90_itl_ms: float | None = None
    p99_itl_ms: float | None = None
    mean_e2el_ms: float | None = None
    median_e2el_ms: float | None = None
    std_e2el_ms: float | None = None
    p90_e2el_ms: float | None = None
    p99_e2el_ms: float | None = None
    warnings: tuple[str, ...] = ()
    request_rate: float | None = None  # of arrivals, as asked for
    slo_share: float | None = None  # of all requests, failed ones too
    request_goodput: float | None = None  # requests a second that met every limit
    accept_length: float | None = None  # these are the engine's own
    cache_hit_rate: float | None = None
    retractions: int | None = None
    mean_queue: float | None = None
    max_queue: int | None = None


def load_figures(variant: str, repeats: Sequence[Measurement], workload: Workload) -> LoadFigures:
    """Pools measurements of one concurrency."""
    samples = [sample for repeat in repeats for sample in repeat.samples]
    done = [sample for sample in samples if sample.outcome == "completed"]
    failures = Counter((s.outcome, s.error) for s in samples if s.outcome != "completed")
    seconds, tokens = sum(repeat.seconds for repeat in repeats), sum(map(_tokens, done))
    inputs = [sample.input_tokens for sample in done if sample.input_tokens is not None]
    gaps: Counter[float] = Counter()
    for repeat in repeats:
        gaps.update(dict(zip(repeat.gaps_ms, repeat.gap_counts, strict=True)))
    figures = LoadFigures(
        variant,
        repeats[0].concurrency,
        len(done),
        failures.total(),
        tuple(Failure(*kind, count) for kind, count in failures.most_common()),
        seconds,
        max(repeat.busy for repeat in repeats),
        sum(inputs) if len(inputs) == len(done) else None,
        tokens,
        len(done) / seconds if done else None,
        tokens / seconds if done else None,
        **_spread("ttft", _tally(sample.ttft_ms for sample in done)),
        **_spread("tpot", _tally(map(_tpot_ms, done))),
        **_spread("itl", gaps),
        **_spread("e2el", _tally(sample.latency_ms for sample in done)),
        **_of_the_engine([repeat.engine for repeat in repeats], done),
        request_rate=workload.rate,
    )
    if workload.slo:
        met = sum(_meets(sample, workload.slo) for sample in done)
        figures = figures._replace(slo_share=met / len(samples), request_goodput=met / seconds)
    doubts = (*_doubts(figures, done, workload), *_of_the_cache(figures, repeats, workload))
    doubts += (*_of_arrivals(repeats, workload), *_of_drafts(repeats))
    return figures._replace(warnings=doubts)


def _meets(sample: Sample, limits: dict[str, float]) -> bool:
    """An answer without a pace of its own is held to the other limits alone."""
    ttft = sample.latency_ms if sample.ttft_ms is None else sample.ttft_ms
    times = {"ttft": ttft, "tpot": _tpot_ms(sample), "e2el": sample.latency_ms}
    return all((times[name] or 0) <= limit for name, limit in limits.items())


def _of_the_engine(repeats: Sequence[EngineFigures], done: Sequence[Sample]) -> dict[str, Any]:
    """Cache hits come from `usage` where it has them, since that counts only these requests."""
    lengths = [each.accept_length for each in repeats if each.accept_length]
    retractions = [each.retractions for each in repeats if each.retractions is not None]
    queue = [waiting for each in repeats for waiting in each.queue]
    hits = [(each.cached_tokens or 0, each.prompt_tokens or 0) for each in repeats]
    if any(sample.cached_tokens is not None for sample in done):
        hits = [(sample.cached_tokens or 0, sample.input_tokens or 0) for sample in done]
    cached, prompted = map(sum, zip(*hits, strict=True))
    return {
        "accept_length": fmean(lengths) if lengths else None,
        "cache_hit_rate": min(1.0, cached / prompted) if prompted else None,
        "retractions": sum(retractions) if retractions else None,
        "mean_queue": fmean(queue) if queue else None,
        "max_queue": max(queue, default=None),
    }


def _tokens(sample: Sample) -> int:
    return sample.chunks if sample.output_tokens is None else sample.output_tokens


def _tpot_ms(sample: Sample) -> float | None:
    if sample.ttft_ms is None or sample.latency_ms is None or _at_once(sample):
        return None
    steps = _tokens(sample) - 1
    return (sample.latency_ms - sample.ttft_ms) / steps if steps > 0 else None


def _at_once(sample: Sample) -> bool:
    """An answer that came in one piece shows no pace."""
    return sample.chunks == 1 or sample.latency_ms == sample.ttft_ms


def _tally(values: Iterable[float | None]) -> Counter[float]:
    return Counter(value for value in values if value is not None)


def _spread(name: str, tally: Counter[float]) -> dict[str, Any]:
    """As the engines compute them with numpy: percentiles interpolate, and `std` divides by n."""
    if not tally:
        return {}
    values, total = sorted(tally), tally.total()
    ranks = list(accumulate(tally[value] for value in values))

    def percentile(share: float) -> float:
        position = share * (total - 1)
        low, high = (values[bisect_right(ranks, f(position))] for f in (math.floor, math.ceil))
        return low + (high - low) * (position % 1)

    mean = math.fsum(value * count for value, count in tally.items()) / total
    variance = math.fsum((value - mean) ** 2 * count for value, count in tally.items()) / total
    found = {"mean": mean, "median": percentile(0.5), "std": math.sqrt(variance)}
    found |= {"p90": percentile(0.9), "p99": percentile(0.99)}
    return {f"{statistic}_{name}_ms": value for statistic, value in found.items()}


def _doubts(figures: LoadFigures, done: Sequence[Sample], workload: Workload) -> Iterator[str]:
    if done and figures.generator_busy > SATURATED:
        yield f"the load generator was busy over {SATURATED:.0%} of the time: it may be the limit"
    if (
        not workload.rate
        and workload.requests_at(figures.max_concurrency) < figures.max_concurrency
    ):
        given = (
            f"--sessions {workload.sessions}"
            if workload.sessions
            else f"--requests {workload.requests}"
        )
        yield f"{given} is too few to reach this concurrency"
    if any(sample.output_tokens is None for sample in done):
        yield "the server reported no usage, so each chunk counts as one token"
    elif workload.ignore_eos and not workload.prompts_file:
        short = sum(_tokens(sample) < workload.output_len for sample in done)
        if short:
            yield f"{short:,} answers were shorter than --output-len, despite ignore_eos"
    if sum(_at_once(sample) and _tokens(sample) > 1 for sample in done) > _NOTABLE * len(done):
        yield "some answers arrived in one piece: their TTFT is late, and they have no TPOT"
    if "tpot" in workload.slo and any(_tpot_ms(sample) is None for sample in done):
        yield "answers that have no TPOT are counted as meeting its limit"


def _of_drafts(repeats: Sequence[Measurement]) -> Iterator[str]:
    def is_short(repeat: Measurement) -> bool:
        """By the fewest steps that its tokens can have taken."""
        tokens = [_tokens(sample) for sample in repeat.samples]
        in_a_row = max([*tokens, sum(tokens) / repeat.concurrency])
        return in_a_row / (repeat.engine.accept_length or 1) < _GAUGE_STEPS

    if any(repeat.engine.gauged and is_short(repeat) for repeat in repeats):
        yield "this load may be too short for the accept length, which may be an earlier one's"


def _of_the_cache(
    figures: LoadFigures, repeats: Sequence[Measurement], workload: Workload
) -> Iterator[str]:
    """Hits that the load did not ask for. A conversation asks for its own earlier turns."""
    rate, tokens = figures.cache_hit_rate, figures.total_input_tokens
    if rate is not None and tokens and not workload.sessions:
        if rate - (workload.shared_prefix + 1) * figures.completed / tokens > _NOTABLE:
            yield f"{rate:.0%} of the prompt tokens were already cached"
    elif any(repeat.sent_before for repeat in repeats):
        yield "this server has had these prompts before, so its prefix cache may shorten TTFT"


def _of_arrivals(repeats: Sequence[Measurement], workload: Workload) -> Iterator[str]:
    def grows(repeat: Measurement) -> bool:
        times = [sample.ttft_ms for sample in repeat.samples if sample.ttft_ms is not None]
        quarter = len(times) // 4
        if quarter < _LEAST_QUARTER:
            return False
        early, late = median(times[:quarter]), median(times[-quarter:])
        return late - early > max(early, _NOTABLE * repeat.samples[-1].start_s * 1e3)

    if workload.rate and not workload.sessions and any(map(grows, repeats)):
        yield "the server does not keep up with this rate: a longer load would wait longer"

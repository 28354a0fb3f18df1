"""How many conversations went wrong under load, and how many of them alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import mode
from typing import NamedTuple, get_args

from gpubench.contract.conversations import FaultKind, SessionOutcome
from gpubench.results import rates
from gpubench.results.rates import Share
from gpubench.results.record import Serving, Setting

Batches = Sequence[Sequence[SessionOutcome]]

_EXAMPLES = 3


class SessionTally(NamedTuple):
    """A session counts once, under its first fault."""

    asked: int  # those that could be judged
    wrong: int
    unfinished: int  # a request failed, and nothing was wrong until then
    replies: int
    kinds: dict[str, int]
    rate: float | None = None
    low: float | None = None  # with `high`, its 99% interval, however the unfinished went
    high: float | None = None
    truncated: int = 0  # of the wrong: the reply did not loop, and ran into --output-len
    examples: tuple[SessionOutcome, ...] = ()  # of each kind first
    error: str = ""  # the commonest among the unfinished


class SessionChecks(NamedTuple):
    """One variant at one level."""

    variant: str
    concurrency: int
    loaded: SessionTally
    alone: SessionTally | None = None
    verdict: str = ""  # of the rate under load against the rate alone: higher, lower or unsure
    p_value: float | None = None


def checks(serving: Serving) -> Iterator[SessionChecks]:
    """Without verdicts, which depend on how many tests the whole run makes."""
    for level in serving.workload.concurrency:
        for setting in serving.settings:
            loaded, alone = under_load(setting, level), [trial.alone for trial in setting.trials]
            if any(loaded):
                row = SessionChecks(setting.name, level, tally(loaded), p_value=test(alone, loaded))
                yield row._replace(alone=tally(alone)) if any(alone) else row


def overall(serving: Serving) -> SessionTally:
    return tally([batch for setting in serving.settings for batch in under_load(setting)])


def under_load(setting: Setting, level: int | None = None) -> Batches:
    measurements = (each for trial in setting.trials for each in trial.measurements)
    return [each.sessions for each in measurements if level in (None, each.concurrency)]


def test(a: Batches, b: Batches) -> float | None:
    """None where there is nothing to tell apart, so that it costs the other tests no power.

    A fault may end a request as well as spoil it. So a difference must hold however the
    unfinished sessions would have gone.
    """
    if not (any(a) and any(b)):
        return None
    bounds = [[_shares(side, wrong) for wrong in (False, True)] for side in (a, b)]
    if {_rate(each) for side in bounds for each in side} in ({0}, {1}):
        return None
    (_, lower_at_most), (higher_at_least, _) = sorted(bounds, key=lambda side: _rate(side[0]))
    apart = _rate(lower_at_most) < _rate(higher_at_least)
    return rates.of_shares(lower_at_most, higher_at_least) if apart else 1.0


def tally(batches: Batches) -> SessionTally:
    sessions = [session for batch in batches for session in batch]
    wrong, asked = rates.pooled(_shares(batches))
    counts: Counter[str] = Counter()
    ranked, truncated = [], 0
    for session in sessions:
        if fault := session.fault:
            ranked.append((counts[fault.kind], session))
            counts[fault.kind] += 1
            truncated += session.truncated and fault.kind != "loop"
    found = SessionTally(
        asked,
        wrong,
        len(sessions) - asked,
        sum(session.replies for session in sessions),
        {kind: counts[kind] for kind in get_args(FaultKind)},
        truncated=truncated,
        examples=tuple(session for _, session in sorted(ranked, key=lambda r: r[0])[:_EXAMPLES]),
        error=mode([s.error for s in sessions if not (s.finished or s.fault)] or [""]),
    )
    if not asked:
        return found
    low, _ = rates.interval(_shares(batches, unfinished=False))
    _, high = rates.interval(_shares(batches, unfinished=True))
    return found._replace(rate=wrong / asked, low=low, high=high)


def _shares(batches: Batches, unfinished: bool | None = None) -> list[Share]:
    """`unfinished` is whether to take those as wrong. None leaves them out."""
    flags = ([bool(s.fault) or (not s.finished and unfinished) for s in b] for b in batches)
    judged = ([flag for flag in batch if flag is not None] for batch in flags)
    return [Share(sum(batch), len(batch)) for batch in judged if batch]


def _rate(shares: Sequence[Share]) -> float:
    wrong, asked = rates.pooled(shares)
    return wrong / asked

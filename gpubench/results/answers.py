"""Whether a server's settings change what it answers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from gpubench.contract.load import Answers
from gpubench.results import odds
from gpubench.results.record import Serving

_CONTEXT = 24

Change = Literal["same", "noise", "changed", "differs"]  # the last, where the odds do not tell


class Divergence(NamedTuple):
    prompt: int  # from 1
    character: int  # how many the two answers have in common
    common: str  # the last of those
    expected: str
    found: str


class Agreement(NamedTuple):
    """A variant's answers against those that the reference gave alone, in its first round."""

    variant: str
    condition: Literal["alone", "under load"]
    reference: str
    same: int
    different: int
    unanswered: int  # on either side
    first: Divergence | None  # the earliest in its answer, among real changes if there are any
    near_ties: int = 0  # of those that are different
    changed: int = 0  # their odds moved beyond noise, whether or not their text did
    shift: float | None = None  # the largest, in nats
    verdict: Change | None = None  # that of the worst answer
    nan: int = 0  # of those that changed: the odds were not numbers, on one side


class _Pair(NamedTuple):
    divergence: Divergence | None
    shift: odds.Shift

    @property
    def change(self) -> Change:
        if self.shift.beyond_noise:
            return "changed"
        if self.divergence is None:
            return "same"
        return "differs" if self.shift.at_divergence is None else "noise"


def agreements(serving: Serving) -> Iterator[Agreement]:
    """The reference is the first variant that answered. Its own rows show what is mere noise."""
    answered = {
        setting.name: answers
        for setting in serving.settings
        if (answers := [trial.answers for trial in setting.trials if trial.answers])
    }
    reference = next(iter(answered), "")
    for name, rounds in answered.items():
        expected, alone = answered[reference][0], "again" if name == reference else "alone"
        yield _tally(Agreement(name, "alone", reference, 0, 0, 0, None), expected, rounds, alone)
        row = Agreement(name, "under load", reference, 0, 0, 0, None)
        yield _tally(row, expected, rounds, "loaded")


def answering_otherwise(found: Sequence[Agreement]) -> list[str]:
    """The variants whose answers differ from the reference's by more than its own do."""
    steady = {a.condition for a in found if a.variant == a.reference and a.verdict == "same"}
    unlike = (
        each.variant
        for each in found
        if each.variant != each.reference
        and (each.verdict == "changed" or (each.verdict == "differs" and each.condition in steady))
    )
    return list(dict.fromkeys(unlike))


def _tally(row: Agreement, expected: Answers, rounds: Sequence[Answers], field: str) -> Agreement:
    pairs = [pair for answers in rounds for pair in _pairs(expected, answers, field)]
    changes = Counter(pair.change for pair in pairs)
    differing = [(pair.change != "changed", pair.divergence) for pair in pairs if pair.divergence]
    first = min(differing, key=lambda each: (each[0], each[1].character), default=None)
    shifts = [pair.shift.largest for pair in pairs if pair.shift.largest is not None]
    worst_first: tuple[Change, ...] = ("changed", "differs", "noise", "same")
    return row._replace(
        same=len(pairs) - len(differing),
        different=len(differing),
        unanswered=len(expected.alone) * len(rounds) - len(pairs),
        first=first[1] if first else None,
        near_ties=changes["noise"],
        changed=changes["changed"],
        nan=sum(pair.shift.nan for pair in pairs),
        shift=max(shifts, default=None),
        verdict=next((change for change in worst_first if changes[change]), None),
    )


def _pairs(expected: Answers, answers: Answers, field: str) -> Iterator[_Pair]:
    for at, (wanted, found) in enumerate(zip(expected.alone, getattr(answers, field), strict=True)):
        if wanted is not None and found is not None:
            known = expected.odds and answers.odds
            tokens = (expected.odds["alone"][at], answers.odds[field][at]) if known else ((), ())
            divergence = None if wanted == found else _divergence(at + 1, wanted, found)
            yield _Pair(divergence, odds.shift(*tokens))


def _divergence(prompt: int, expected: str, found: str) -> Divergence:
    pairs = enumerate(zip_longest(expected, found))
    at = next(at for at, (wanted, given) in pairs if wanted != given)
    common = expected[max(0, at - _CONTEXT) : at]
    return Divergence(prompt, at, common, expected[at:][:_CONTEXT], found[at:][:_CONTEXT])

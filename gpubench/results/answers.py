"""Whether a server's settings change what it answers."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from gpubench.results.record import Serving

_CONTEXT = 24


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
    first: Divergence | None  # the one that comes earliest in its answer


def agreements(serving: Serving) -> Iterator[Agreement]:
    """The reference is the first variant that answered. Its own rows show what is mere noise."""
    answered = {
        setting.name: answers
        for setting in serving.settings
        if (answers := [trial.answers for trial in setting.trials if trial.answers])
    }
    reference = next(iter(answered), "")
    for name, rounds in answered.items():
        expected = answered[reference][0].alone
        alone = [each.again if name == reference else each.alone for each in rounds]
        loaded = [each.loaded for each in rounds]
        yield Agreement(name, "alone", reference, *_tally(expected, alone))
        yield Agreement(name, "under load", reference, *_tally(expected, loaded))


def _tally(
    expected: Sequence[str | None], rounds: Sequence[Sequence[str | None]]
) -> tuple[int, int, int, Divergence | None]:
    pairs = [
        (number, wanted, found)
        for answers in rounds
        for number, (wanted, found) in enumerate(zip(expected, answers, strict=True), 1)
        if wanted is not None and found is not None
    ]
    differing = [_divergence(*pair) for pair in pairs if pair[1] != pair[2]]
    first = min(differing, key=lambda divergence: divergence.character, default=None)
    unanswered = len(expected) * len(rounds) - len(pairs)
    return len(pairs) - len(differing), len(differing), unanswered, first


def _divergence(prompt: int, expected: str, found: str) -> Divergence:
    pairs = enumerate(zip_longest(expected, found))
    at = next(at for at, (wanted, given) in pairs if wanted != given)
    common = expected[max(0, at - _CONTEXT) : at]
    return Divergence(prompt, at, common, expected[at:][:_CONTEXT], found[at:][:_CONTEXT])

"""Tells a near-tie, which any rounding may flip, from a real change, by log-probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

from gpubench.contract.load import TokenOdds

# In nats. A bfloat16 logit from 16 to 32 moves in steps of 0.125, and a shift has four logits.
NOISE = 0.75


class Shift(NamedTuple):
    """How far two answers' odds moved, while both still had the same context."""

    at_divergence: float | None  # between the two tokens that were chosen there, at least
    before: float | None  # the most for any token that both chose

    @property
    def largest(self) -> float | None:
        return max((each for each in self if each is not None), default=None)


def shift(expected: Sequence[TokenOdds], found: Sequence[TokenOdds]) -> Shift:
    """Damage too tends to flip a near-tie first, so the tokens before it are looked at as well."""
    before: list[float] = []
    for one, other in zip(expected, found, strict=False):
        known = one.top and other.top
        if one.token != other.token:
            both = _lead(one, other.token) + _lead(other, one.token) if known else None
            return Shift(both, max(before, default=None))
        if known:
            before.append(abs(one.top[one.token] - other.top[one.token]))
    return Shift(None, max(before, default=None))


def _lead(chosen: TokenOdds, rival: str) -> float:
    """A rival that is not among the likeliest is no likelier than the last of them."""
    return chosen.top[chosen.token] - chosen.top.get(rival, min(chosen.top.values()))

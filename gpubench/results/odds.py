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
    nan: bool = False  # one of them had no number for a token

    @property
    def largest(self) -> float | None:
        known = (each for each in (self.at_divergence, self.before) if each is not None)
        return max(known, default=None)

    @property
    def beyond_noise(self) -> bool:
        return self.nan or (self.largest or 0) > NOISE


def shift(expected: Sequence[TokenOdds], found: Sequence[TokenOdds]) -> Shift:
    """Damage too tends to flip a near-tie first, so the tokens before it are looked at as well."""
    before: list[float] = []
    for one, other in zip(expected, found, strict=False):
        if one.nan != other.nan:
            return Shift(None, max(before, default=None), nan=True)
        if one.token != other.token:
            return Shift(_at_divergence(one, other), max(before, default=None))
        if one.top and other.top:
            before.append(abs(one.top[one.token] - other.top[one.token]))
    return Shift(None, max(before, default=None))


def _at_divergence(one: TokenOdds, other: TokenOdds) -> float | None:
    """A bound from below can show a change, but never a near-tie."""
    if not (one.top and other.top):
        return None
    least = _lead(one, other.token) + _lead(other, one.token)
    exact = other.token in one.top and one.token in other.top
    return least if exact or least > NOISE else None


def _lead(chosen: TokenOdds, rival: str) -> float:
    """A rival that is not among the likeliest is no likelier than the last of them."""
    return chosen.top[chosen.token] - chosen.top.get(rival, min(chosen.top.values()))

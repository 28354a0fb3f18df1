"""Whether the variants of an `ab` answer alike, and where they first do not."""

from collections.abc import Sequence

from gpubench.render import words
from gpubench.render.parts import Heading
from gpubench.render.tables import once, table
from gpubench.render.terminal import Drawing
from gpubench.results import odds
from gpubench.results.answers import Agreement

_CHANGES = {"changed": "bold red", "differs": "yellow"}


def draw(agreements: Sequence[Agreement]) -> Drawing:
    reference = agreements[0].reference
    yield Heading(f"answers at temperature 0, against those that {reference} gave alone")
    names = [
        each.variant + (" (itself)" if each.variant == reference else "") for each in agreements
    ]
    yield table(
        ("variant", "asked", ">same", ">near-ties", ">changed", ">unanswered", ">shift", "verdict"),
        (
            (
                name,
                each.condition,
                f"{each.same}/{each.same + each.different}",
                *(str(count or "") for count in (each.near_ties, each.changed, each.unanswered)),
                "" if each.shift is None else f"{each.shift:.2f}",
                (each.verdict or "", _CHANGES.get(each.verdict or "", "")),
            )
            for name, each in zip(once(names), agreements, strict=True)
        ),
    )
    if any(each.shift is not None for each in agreements):
        yield f"shift: the most that a log-probability moved; up to {odds.NOISE} is noise"
    if any(each.verdict == "differs" for each in agreements):
        yield "differs: a log-probability is missing, so it may be a near-tie or a real change"
    for each in agreements:
        if each.nan:
            answers = words.count(each.nan, "answer")
            yield f"{each.variant}, {each.condition}: NaN on one side, in the odds of {answers}"
        if each.verdict != "noise" and (divergence := _divergence(each)):
            yield f"{each.variant}, {each.condition}: {divergence}"


def _divergence(agreement: Agreement) -> str:
    if agreement.first is None:
        return ""
    prompt, character, common, expected, found = agreement.first
    after = f", after {common!r}" if common else ""
    return f"prompt {prompt}, character {character + 1}{after}: {expected!r} became {found!r}"

"""A kernel's code beside its source, and its difference from another revision's."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

_CONTEXT = 3
_REGISTER = re.compile(r"\b(U?[RP]|B)\d+\b|(%[a-z]+|\$L|\.L)\d+\b")


class Instruction(NamedTuple):
    text: str
    kind: str  # empty for a label
    address: str
    file: str  # the innermost of the project's that it was inlined into; else as the host has it
    line: int
    source: str  # that line, if the file is the project's


class Listing(NamedTuple):
    name: str
    symbol: str
    arch: str
    counts: dict[str, int]  # of the instructions as they are written, however often they run
    instructions: tuple[Instruction, ...]

    @property
    def file(self) -> str:
        return next((each.file for each in self.instructions if each.file), "")


class ListingChange(NamedTuple):
    name: str
    arch: str
    old: dict[str, int] | None  # the counts; None if the revision lacks the kernel
    new: dict[str, int] | None
    diff: str  # empty if the code is the same
    file: str  # where it begins


def differences(old: Sequence[Listing], new: Sequence[Listing]) -> Iterator[ListingChange]:
    """A kernel whose parameters have changed has another symbol, and is found by its name."""
    left = list(old)
    pairs: dict[int, Listing] = {}
    for key in (_origin, _symbol, _name):
        for number, listing in enumerate(new):
            other = next((each for each in left if key(each) == key(listing)), None)
            if other and number not in pairs:
                pairs[number] = other
                left.remove(other)
    for number, listing in enumerate(new):
        before = pairs.get(number)
        diff = _diff(before.instructions, listing.instructions) if before else ""
        counts = before.counts if before else None
        yield ListingChange(listing.name, listing.arch, counts, listing.counts, diff, listing.file)
    yield from (
        ListingChange(each.name, each.arch, each.counts, None, "", each.file) for each in left
    )


def _origin(listing: Listing) -> tuple[str, ...]:
    """Two files may each have a static kernel of the same name."""
    return (*_symbol(listing), listing.file)


def _symbol(listing: Listing) -> tuple[str, ...]:
    return listing.arch, listing.symbol


def _name(listing: Listing) -> tuple[str, ...]:
    return listing.arch, listing.name


def _diff(old: Sequence[Instruction], new: Sequence[Instruction]) -> str:
    """One more register renumbers the rest, so numbers count only if nothing else differs."""
    before, after = ([each.text for each in side] for side in (old, new))
    masked = [[_REGISTER.sub(r"\1\2", text) for text in side] for side in (before, after)]
    first, second = masked if masked[0] != masked[1] else (before, after)
    lines = []
    for hunk in SequenceMatcher(None, first, second).get_grouped_opcodes(_CONTEXT):
        start = next(j for tag, _, _, j, _ in hunk if tag != "equal")
        at = next((each for each in (*new[start:], *new[::-1]) if each.file), None)
        lines.append(f"@@ {at.file}:{at.line}  {at.source}".rstrip() if at else "@@")
        for tag, i, i_end, j, j_end in hunk:
            lines += [] if tag == "equal" else [f"-   {text}" for text in before[i:i_end]]
            lines += [f"{' ' if tag == 'equal' else '+'}   {text}" for text in after[j:j_end]]
    return "\n".join(lines)

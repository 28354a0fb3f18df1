"""Kernels' code with its source lines, and its instructions by kind."""

from collections.abc import Iterator

from gpubench.render.kernel_names import abridged
from gpubench.render.parts import Code, Diff, Heading
from gpubench.render.tables import Cell, table
from gpubench.render.terminal import Drawing
from gpubench.results.listings import Listing, ListingChange
from gpubench.workflows.kernels.sass import Listings

_KINDS = ("matrix", "loads", "stores", "shared", "local", "atomics", "barriers")


def draw(result: Listings, with_code: bool) -> Drawing:
    rows = result.changes or [
        ListingChange(each.name, each.arch, each.counts, each.counts, "", each.file)
        for each in result.kernels
    ]
    if with_code:
        yield from _diffs(result) if result.against else _code(result)
    several = len({row.arch for row in rows}) > 1
    namesakes = len({(row.name, row.arch) for row in rows}) < len(rows)
    names = abridged(row.name for row in rows)
    yield table(
        ("kernel", "file", "arch", ">all", *(f">{kind}" for kind in _KINDS)),
        (
            (
                names[row.name] + _mark(row),
                row.file if namesakes else "",
                row.arch if several else "",
                *_counts(row),
            )
            for row in rows
        ),
    )
    if result.against:
        differing = sum(bool(row.diff) or row.old != row.new for row in rows)
        yield f"{differing} of {len(rows)} differ from {result.against}"


def _code(result: Listings) -> Drawing:
    for listing in result.kernels:
        yield Heading(f"{listing.name} for {listing.arch}")
        yield Code("\n".join(_lines(listing)))
    yield ""


def _lines(listing: Listing) -> Iterator[str]:
    last = ("", 0)
    for each in listing.instructions:
        if each.file and (each.file, each.line) != last:
            last = each.file, each.line
            yield f"// {each.file}:{each.line}  {each.source}".rstrip()
        yield f"{each.address:>8}  {each.text}" if each.kind else each.text


def _diffs(result: Listings) -> Drawing:
    for change in (change for change in result.changes if change.diff):
        yield f"{change.name} for {change.arch}, from {result.against} to the working tree"
        yield Diff(change.diff)
        yield ""


def _mark(row: ListingChange) -> str:
    return "" if row.old and row.new else " (new)" if row.new else " (gone)"


def _counts(row: ListingChange) -> Iterator[Cell]:
    sides = (row.old or row.new or {}, row.new or row.old or {})
    old, new = ([sum(side.values()), *(side[kind] for kind in _KINDS)] for side in sides)
    for before, now in zip(old, new, strict=True):
        yield f"{now:,}" if before == now else (f"{before:,} → {now:,}", "yellow")

"""What `clean` found, and what it freed."""

from gpubench.render import words
from gpubench.render.tables import table
from gpubench.render.terminal import Drawing
from gpubench.workflows.clean import Cleaned


def draw(cleaned: Cleaned) -> Drawing:
    freed = "would free" if cleaned.dry_run else "freed"
    sides = (("here", cleaned.local), (cleaned.host or "", cleaned.on_host))
    rows = [
        (side, h.kind, words.size(h.held_bytes), words.size(h.freed_bytes), h.path)
        for side, holdings in sides
        for h in holdings
    ]
    if rows:
        yield table(("where", "what", ">held", f">{freed}", "=path"), rows)
    for kept in cleaned.kept:
        yield f"kept what programs wrote in {kept.path} as {kept.moved_to}"
    yield from (holding.advice for holding in cleaned.on_host if holding.advice)
    yield f"{freed} {words.size(cleaned.freed_bytes)}"

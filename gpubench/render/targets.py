"""The project's targets."""

from collections.abc import Sequence

from gpubench.render import words
from gpubench.render.tables import table
from gpubench.render.terminal import Drawing
from gpubench.workflows.kernels.overview import TargetListing


def draw_targets(listing: TargetListing) -> Drawing:
    if not listing.targets:
        yield "there are no targets: `gpubench init` looks for a build, or writes an example"
        return
    yield table(
        ("target", "built by", "arch", "tests", "benches"),
        (
            (t.name, t.built_by, ",".join(t.archs), _programs(t.tests), _programs(t.benches))
            for t in listing.targets
        ),
    )


def _programs(names: Sequence[str]) -> str:
    return words.some([name.partition("/")[2] for name in names], most=2)

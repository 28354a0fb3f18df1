"""What a push changed, and where a diff was written."""

from gpubench.render.parts import Diff
from gpubench.render.patches import patch_lines
from gpubench.render.terminal import Drawing
from gpubench.workflows.hostfiles.diff import MadeDiff
from gpubench.workflows.hostfiles.push import Patches, Pushed

_RESTART = "a running process keeps the code that it has loaded"


def draw_pushed(pushed: Pushed) -> Drawing:
    place = f"{pushed.host}:{pushed.path}"
    if pushed.diff:
        yield Diff(pushed.diff)
    match pushed.action, pushed.dry_run:
        case "unchanged", _:
            yield f"{place} is the same already"
        case "pushed", True:
            yield f"would push to {place}"
        case "pushed", False:
            yield f"pushed to {place}; --revert takes it out, and {_RESTART}"
        case "reverted", True:
            yield f"would revert {place}"
        case "reverted", False:
            yield f"reverted {place}; {_RESTART}"
        case _:
            verb = "would forget" if pushed.dry_run else "forgot"
            yield f"{verb} the patch to {place}; its original stays in {pushed.original}"


def draw_made_diff(made: MadeDiff) -> Drawing:
    if made.path:
        yield Diff(made.diff)
        yield f"wrote {made.path}; name it under a recipe's `patches`"


def draw_patches(found: Patches) -> Drawing:
    yield from patch_lines(found.patches)
    if not found.patches:
        yield f"no patch is in place on {found.host}"

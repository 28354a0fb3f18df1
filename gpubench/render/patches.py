"""Patches, as a run or a server shows them."""

from collections.abc import Iterable, Iterator

from gpubench.contract.patches import Patch
from gpubench.contract.places import by_package
from gpubench.render import words

_DOUBTS = {
    "not imported": ", but the server had yet to import that package",
    "bypassed": ", but one of the server's Pythons ran without its PYTHONPATH, and so unpatched",
}


def patch_lines(patches: Iterable[Patch]) -> Iterator[str]:
    for patch in patches:
        if patch.source:
            doubt = _DOUBTS.get(patch.state, "")
            origin = f"by {patch.source}, for {patch.held_for}"
            yield f"patched in a copy: {by_package(patch.path) or patch.path} ({origin}){doubt}"
            continue
        altered = ", and written by something else since" if patch.state == "altered" else ""
        yield f"patched: {patch.path} (pushed {words.moment(patch.pushed)}{altered})"
